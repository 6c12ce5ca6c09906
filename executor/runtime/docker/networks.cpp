#include "executor/runtime/docker/networks.h"

#include "common/base/strings.h"
#include "common/net/pod_bridges.h"
#include "network/choice.h"

namespace minion::executor::docker {
namespace {

constexpr const char* kRoutedName = "minion";
constexpr const char* kNetworkLabel = "minion.network";
constexpr const char* kNetworkVersion = "1";
constexpr const char* kBridgeNameOption = "com.docker.network.bridge.name";

api::Network routed_network(const Subnet& range, const api::Info& info) {
  api::Network network{.name = kRoutedName, .driver = "bridge", .subnet = range.str()};
  network.labels[kNetworkLabel] = kNetworkVersion;
  network.options[kBridgeNameOption] = kRoutedBridge;
  network.options["com.docker.network.bridge.enable_ip_masquerade"] = "false";
  // From version 28 Docker drops what comes for a port that is not published.
  if (parse_integer(info.version.substr(0, info.version.find('.'))).value_or(0) >= 28) {
    network.options["com.docker.network.bridge.gateway_mode_ipv4"] = "nat-unprotected";
  }
  return network;
}

std::string bridge_of(const api::Network& network) {
  const auto named = network.options.find(kBridgeNameOption);
  return named != network.options.end() ? named->second : "br-" + network.id.substr(0, 12);
}

}  // namespace

Task<Result<std::string>> Networks::find(std::string choice) {
  if (choice == network::kDefaultNetwork) co_return choice;
  if (choice == network::kRoutedNetwork) co_return std::string(kRoutedName);
  const auto announced = co_await announce_named(choice);
  if (!announced) co_return fail(announced.error(), "--pod-network={}", choice);
  co_return choice;
}

Task<Result<>> Networks::announce_named(std::string name) {
  const auto found = co_await engine_.client.find_network(name);
  if (!found) co_return fail(found.error());
  if (!*found) {
    co_return fail("Docker on this node has no such network; make it with `docker network create`");
  }
  if ((*found)->driver != "bridge") co_return Result<>();
  co_return announce_pod_bridge(engine_.host.owner.instance.runtime_dir, bridge_of(**found));
}

Task<Result<std::optional<api::Network>>> Networks::find_routed() {
  auto found = co_await engine_.client.find_network(kRoutedName);
  if (found && *found && !(*found)->labels.contains(kNetworkLabel)) {
    co_return fail("the Docker network {} is not one that Minion made; remove it", kRoutedName);
  }
  co_return found;
}

Task<Result<std::optional<Subnet>>> Networks::routed_range() {
  const auto found = co_await find_routed();
  if (!found) co_return fail(found.error());
  co_return Subnet::parse(*found ? (*found)->subnet : "");
}

Task<Result<>> Networks::set_routed_range(Subnet range) {
  const auto old = co_await find_routed();
  if (!old) co_return fail(old.error());
  if (*old) {
    const auto removed = co_await remove_routed(**old, range);
    if (!removed) co_return removed;
  }
  const api::Network wanted = routed_network(range, engine_.info);
  const Result<> made = co_await engine_.client.create_network(wanted);
  if (!made) co_return fail(made.error(), "making the Docker network {} on {}", kRoutedName, range);
  log::info("made the Docker network {} on {}", kRoutedName, range);
  co_return made;
}

Task<Result<>> Networks::remove_routed(api::Network old, Subnet new_range) {
  log::warning("this node's podCIDR is now {}, so its pods in {} are restarted", new_range,
               old.subnet);
  for (const std::string& container : old.containers) {
    if (engine_.cache.find(ContainerId(container)) == nullptr) continue;
    const Result<> stopped = co_await engine_.client.stop(container, 0s);
    if (!stopped) co_return fail(stopped.error(), "stopping a pod in {}", old.subnet);
  }
  const Result<> removed = co_await engine_.client.remove_network(old.id);
  if (removed) co_return removed;
  co_return fail("the Docker network {} must move from {} to {}: {}; stop what still uses it",
                 kRoutedName, old.subnet, new_range, removed.error().message);
}

}  // namespace minion::executor::docker
