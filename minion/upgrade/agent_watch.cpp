#include "minion/upgrade/agent_watch.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <cerrno>

#include "common/http/url.h"

namespace minion::upgrade {

AgentWatch::AgentWatch(Loop& loop, std::string_view endpoint, Callback on_lost)
    : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const auto parsed = http::parse_host_port(endpoint);
  sockaddr_in address{.sin_family = AF_INET};
  if (!socket_ || !parsed || inet_pton(AF_INET, parsed->host.c_str(), &address.sin_addr) != 1)
    return;
  address.sin_port = htons(static_cast<std::uint16_t>(parsed->port.value_or(0)));
  // A failure shows as the connection's end.
  std::ignore = connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
  watch_.emplace(loop, socket_.get()).on_readable([this, on_lost = std::move(on_lost)] {
    char unused = 0;
    if (recv(socket_.get(), &unused, 1, 0) < 0 && errno == EAGAIN) return;
    on_lost();
    watch_->on_readable(nullptr);
  });
}

}  // namespace minion::upgrade
