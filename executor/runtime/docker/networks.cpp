#include "executor/runtime/docker/networks.h"

#include "common/contract/pod_network.h"
#include "common/net/pod_bridges.h"

namespace minion::executor::docker {
namespace {

constexpr const char* kRoutedName = "minion";
constexpr const char* kNetworkLabel = "minion.network";

std::string bridge_of(const api::Network& network) {
  const auto named = network.options.find("com.docker.network.bridge.name");
  return named != network.options.end() ? named->second : "br-" + network.id.substr(0, 12);
}

}  // namespace

Task<Result<>> announce_network(Engine& engine, std::string name) {
  if (name == contract::kBridgeNetwork) co_return Result<>();
  const auto found = co_await engine.client.find_network(name);
  if (!found) co_return fail(found.error());
  if (!*found) {
    co_return fail("Docker on this node has no such network; make it with `docker network create`");
  }
  if ((*found)->driver != "bridge") co_return Result<>();
  co_return announce_pod_bridge(engine.host.owner.instance.runtime_dir, bridge_of(**found));
}

Task<Result<>> remove_unused_routed_network(api::Client& docker) {
  const auto found = co_await docker.find_network(kRoutedName);
  if (!found) co_return fail(found.error());
  if (!*found || !(*found)->labels.contains(kNetworkLabel) || (*found)->has_containers) {
    co_return Result<>();
  }
  log::info("removing the Docker network {}, which no pod uses any more", kRoutedName);
  co_return co_await docker.remove_network((*found)->id);
}

}  // namespace minion::executor::docker
