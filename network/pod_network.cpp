#include "network/pod_network.h"

#include "common/base/strings.h"
#include "common/net/pod_bridges.h"
#include "network/choice.h"
#include "network/host_routes.h"

namespace minion::network {
namespace {

constexpr const char* kRoutedName = "minion";
constexpr const char* kNetworkLabel = "minion.network";
constexpr const char* kNetworkVersion = "1";
constexpr const char* kBridgeNameOption = "com.docker.network.bridge.name";

// A new Node gets its podCIDR in a moment, and its first pods should not report a failure for that.
constexpr Duration kLongestWaitForRange = 5s;

docker::Network routed_network(const Subnet& range, const docker::Info& engine) {
  docker::Network network{.name = kRoutedName, .driver = "bridge", .subnet = range.str()};
  network.labels[kNetworkLabel] = kNetworkVersion;
  network.options[kBridgeNameOption] = kRoutedBridge;
  network.options["com.docker.network.bridge.enable_ip_masquerade"] = "false";
  // From version 28 Docker drops what comes for a port that is not published.
  if (parse_integer(engine.version.substr(0, engine.version.find('.'))).value_or(0) >= 28) {
    network.options["com.docker.network.bridge.gateway_mode_ipv4"] = "nat-unprotected";
  }
  return network;
}

std::string bridge_of(const docker::Network& network) {
  const auto named = network.options.find(kBridgeNameOption);
  return named != network.options.end() ? named->second : "br-" + network.id.substr(0, 12);
}

}  // namespace

PodNetwork::PodNetwork(Loop& loop, Setup setup)
    : loop_(loop), setup_(std::move(setup)), docker_(loop, setup_.docker_socket) {
  if (setup_.choice != kRoutedNetwork) return;
  invariant(setup_.api != nullptr, "the routed network has an API server");
  router_ = std::make_unique<Router>(*setup_.api, setup_.node_name);
}

std::vector<std::string> PodNetwork::problems() const {
  return router_ ? router_->problems() : std::vector<std::string>();
}

Task<Result<std::string>> PodNetwork::provide() {
  if (setup_.choice == kDefaultNetwork) co_return setup_.choice;
  const TimePoint deadline = Clock::now() + kLongestWaitForRange;
  while (router_ && !router_->range() && !router_->cut_off() && Clock::now() < deadline) {
    co_await sleep(loop_, 50ms);
  }
  // Docker would make a second network of the same name.
  const auto permit = co_await one_call_.acquire();

  if (!engine_) {
    const auto connected = co_await docker_.connect();
    if (!connected) co_return fail(connected.error(), "asking Docker for the pod network");
    engine_ = *connected;
  }
  Task<Result<>> providing = router_ ? provide_routed() : find_named();
  const Result<> provided = co_await providing;
  if (!provided) {
    engine_.reset();
    co_return fail(provided.error(), "--pod-network={}", setup_.choice);
  }
  co_return router_ ? std::string(kRoutedName) : setup_.choice;
}

Task<Result<>> PodNetwork::find_named() {
  const auto found = co_await docker_.find_network(setup_.choice);
  if (!found) co_return fail(found.error());
  if (!*found) {
    co_return fail("Docker on this node has no such network; make it with `docker network create`");
  }
  if ((*found)->driver != "bridge") co_return Result<>();
  co_return announce_pod_bridge(setup_.runtime_dir, bridge_of(**found));
}

Task<Result<>> PodNetwork::provide_routed() {
  const auto found = co_await docker_.find_network(kRoutedName);
  if (!found) co_return fail(found.error());
  const std::optional<docker::Network>& present = *found;
  if (present && !present->labels.contains(kNetworkLabel)) {
    co_return fail("the Docker network {} is not one that Minion made; remove it", kRoutedName);
  }
  const Result<Subnet> range = router_->range();
  const std::optional<Subnet> last_range = Subnet::parse(present ? present->subnet : "");
  Result<> outcome;
  if (range) {
    if (last_range != *range) outcome = co_await replace_routed(present, *range);
  } else if (last_range && router_->cut_off()) {
    // Static pods start without the API server.
    outcome = co_await write_rules_unless_present(loop_, *last_range);
    // The router reports a failure of this once it has the Nodes.
    std::ignore = co_await allow_direct_routing(loop_, *last_range);
  } else {
    outcome = fail(range.error());
  }
  co_return outcome;
}

// A Node that is made anew may get another range, and its old one may pass to another node.
Task<Result<>> PodNetwork::replace_routed(std::optional<docker::Network> old, Subnet range) {
  if (old) {
    log::warning("this node's podCIDR is now {}, so its pods in {} are restarted", range,
                 old->subnet);
    for (const std::string& container : old->containers) {
      if (!setup_.is_ours(container)) continue;
      const Result<> stopped = co_await docker_.stop(container, 0s);
      if (!stopped) co_return fail(stopped.error(), "stopping a pod in {}", old->subnet);
    }
    const Result<> removed = co_await docker_.remove_network(old->id);
    if (!removed) {
      co_return fail("the Docker network {} must move from {} to {}: {}; stop what still uses it",
                     kRoutedName, old->subnet, range, removed.error().message);
    }
    const std::optional<Subnet> old_range = Subnet::parse(old->subnet);
    if (old_range) co_await withdraw_direct_routing(loop_, *old_range);
  }
  const docker::Network wanted = routed_network(range, *engine_);
  const Result<> made = co_await docker_.create_network(wanted);
  if (!made) co_return fail(made.error(), "making the Docker network {} on {}", kRoutedName, range);
  log::info("made the Docker network {} on {}", kRoutedName, range);
  co_return made;
}

}  // namespace minion::network
