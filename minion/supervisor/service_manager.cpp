#include "minion/supervisor/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>

#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion::supervisor {
namespace {

std::string take_variable(const char* name) {
  std::string value = environment_variable(name);
  unsetenv(name);
  return value;
}

}  // namespace

ServiceManager::ServiceManager(Loop& loop)
    : address_(take_variable("NOTIFY_SOCKET")), watchdog_(loop) {
  const auto timeout = parse_integer(take_variable("WATCHDOG_USEC")).value_or(0);
  const auto watched = parse_integer(take_variable("WATCHDOG_PID")).value_or(getpid());
  if (address_.empty()) return;
  socket_.reset(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (timeout > 0 && watched == getpid()) {
    using std::chrono::microseconds;
    feed_watchdog(std::clamp<microseconds>(microseconds(timeout / 3), 1ms, 1h));
  }
}

void ServiceManager::reloading() {
  notify(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", Clock::now().time_since_epoch() / 1us));
}

void ServiceManager::feed_watchdog(Duration interval) {
  notify("WATCHDOG=1");
  watchdog_.after(interval, [this, interval] { feed_watchdog(interval); });
}

void ServiceManager::notify(std::string_view message) {
  if (address_.empty()) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length = address_.copy(address.sun_path, sizeof address.sun_path);
  if (address_.starts_with('@')) address.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length);
  if (sendto(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL,
             reinterpret_cast<const sockaddr*>(&address), size) >= 0) {
    return warning_.clear();
  }
  warning_.report(fail_errno("cannot notify systemd at {}", address_).value().message);
}

}  // namespace minion::supervisor
