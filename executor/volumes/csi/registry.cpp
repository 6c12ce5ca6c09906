#include "executor/volumes/csi/registry.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/base/backoff.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "common/base/strings.h"
#include "executor/volumes/csi/client.h"

namespace minion::executor::csi {
namespace {

constexpr Duration kBetweenScansUnwatched = 5s;

}  // namespace

Registry::Registry(Loop& loop, const KubeletDir& directory, Callback on_change)
    : loop_(loop),
      directory_(directory),
      on_change_(std::move(on_change)),
      inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
      next_scan_(loop) {
  if (inotify_) {
    watch_.emplace(loop, inotify_.get()).on_readable([this] {
      std::array<char, 4096> events{};
      std::ignore = ::read(inotify_.get(), events.data(), events.size());
      if (!next_scan_.pending()) next_scan_.after(10ms, [this] { scan(); });
    });
  }
  scan();
}

bool Registry::synced() const {
  return std::ranges::all_of(registrars_, [](const auto& entry) { return entry.second.tried; });
}

void Registry::scan() {
  const std::string folder = directory_.root() + "/plugins_registry";
  // The folder may have been removed, and a shared host may have no inotify instance left.
  if (::inotify_add_watch(inotify_.get(), folder.c_str(), IN_CREATE | IN_DELETE | IN_MOVE) < 0) {
    next_scan_.after(kBetweenScansUnwatched, [this] { scan(); });
  }
  std::map<std::string, decltype(Registrar::file)> sockets;
  for (const std::string& name : list_directory(folder).value_or(std::vector<std::string>())) {
    const std::string path = folder + "/" + name;
    struct stat info {};
    if (name.starts_with('.') || ::stat(path.c_str(), &info) != 0 || !S_ISSOCK(info.st_mode))
      continue;
    sockets[path] = {info.st_ino, info.st_mtim.tv_sec * std::nano::den + info.st_mtim.tv_nsec};
  }
  const auto gone = std::erase_if(registrars_, [&](const auto& entry) {
    const auto found = sockets.find(entry.first);
    return found == sockets.end() || found->second != entry.second.file;
  });
  for (const auto& [path, file] : sockets) {
    const auto [entry, is_new] = registrars_.try_emplace(path, Registrar{file});
    if (is_new) entry->second.registering = Job(loop_, keep_trying(path, entry->second));
  }
  if (gone > 0) index_drivers();
}

void Registry::index_drivers() {
  std::multimap<TimePoint, DriverPointer> oldest_first;
  for (const auto& [socket, registrar] : registrars_) {
    if (registrar.driver) oldest_first.emplace(registrar.registered_at, registrar.driver);
  }
  const Drivers before = std::exchange(drivers_, {});
  for (const auto& [time, driver] : oldest_first) drivers_[driver->name] = driver;
  for (const auto& [name, driver] : before) {
    if (!drivers_.contains(name)) log::info("the CSI driver {} has gone", name);
  }
  on_change_();
}

// A registrar that was killed leaves its socket, and a new one makes its socket before it listens.
Task<> Registry::keep_trying(std::string socket, Registrar& registrar) {
  Random random = loop_.make_random();
  Backoff backoff(200ms, 1min);
  log::ThrottledWarning warning("registering " + printable(socket));
  for (;;) {
    const Result<DriverPointer> driver = co_await shake_hands(socket);
    const bool was_tried = std::exchange(registrar.tried, true);
    if (driver) {
      warning.clear();
      registrar.driver = *driver;
      registrar.registered_at = loop_.now();
      co_return index_drivers();
    }
    if (!was_tried) on_change_();
    if (!driver.error().is_errno(ECONNREFUSED)) {
      warning.report(fmt::format("cannot register the plugin at {}: {}", printable(socket),
                                 driver.error().message));
    }
    co_await sleep(loop_, backoff.next(random));
  }
}

// Gives null for another kind of plugin, such as a driver of devices.
Task<Result<DriverPointer>> Registry::shake_hands(std::string socket) {
  const auto answer = co_await call(loop_, socket, get_plugin_info(), kQuestionTimeout);
  const Result<PluginInfo> plugin = answer.and_then(decode_plugin_info);
  if (!plugin) co_return fail(plugin.error());
  if (plugin->type != "CSIPlugin") co_return DriverPointer();
  const Result<DriverPointer> driver = co_await examine(*plugin, socket);
  // A registrar that hears of a failure prints it and exits, so the driver's pod shows it.
  const Request verdict = notify_registration(driver.map([](const DriverPointer&) {}));
  const auto notified = co_await call(loop_, socket, verdict, kQuestionTimeout);
  if (driver && !notified) co_return fail(notified.error());
  if (driver) log::info("the CSI driver {} has registered", plugin->name);
  co_return driver;
}

Task<Result<DriverPointer>> Registry::examine(PluginInfo plugin, std::string socket) {
  if (auto usable = check_plugin(plugin); !usable) co_return fail(usable.error());
  std::string_view endpoint = plugin.endpoint;
  if (endpoint.starts_with("unix://")) endpoint.remove_prefix(std::strlen("unix://"));
  if (!endpoint.empty()) socket = directory_.on_host(clean_path(endpoint));

  auto answer = co_await call(loop_, socket, get_node_info());
  const Result<NodeInfo> node = answer.and_then(decode_node_info);
  if (const Result<> usable = node.and_then(check_node_info); !usable) {
    co_return fail(usable.error(), "NodeGetInfo of {}", plugin.name);
  }
  answer = co_await call(loop_, socket, get_capabilities());
  const Result<Capabilities> capabilities = answer.and_then(decode_capabilities);
  if (!capabilities) co_return fail(capabilities.error(), "NodeGetCapabilities of {}", plugin.name);
  Driver driver{plugin.name, socket, *node, *capabilities};
  co_return std::make_shared<const Driver>(std::move(driver));
}

}  // namespace minion::executor::csi
