#include "executor/node/pod_network.h"

#include "network/choice.h"
#include "network/host_routes.h"
#include "network/router.h"

namespace minion::executor {
namespace {

// A new Node gets its podCIDR in a moment, and its first pods should not report a failure for that.
constexpr Duration kLongestWaitForRange = 5s;

}  // namespace

PodNetwork::PodNetwork(Sandboxes& sandboxes, std::string_view choice, kube::Client* api,
                       const std::string& node_name)
    : sandboxes_(sandboxes), api_(api) {
  if (choice != network::kRoutedNetwork) return;
  invariant(api != nullptr, "the routed network has an API server");
  router_ = std::make_unique<network::Router>(*api, node_name);
}

PodNetwork::~PodNetwork() = default;

std::vector<std::string> PodNetwork::problems() const {
  return router_ ? router_->problems() : std::vector<std::string>();
}

Task<Result<>> PodNetwork::prepare() {
  if (!router_) co_return Result<>();
  Loop& loop = api_->loop();
  const TimePoint deadline = loop.now() + kLongestWaitForRange;
  while (!router_->range() && !router_->cut_off() && loop.now() < deadline) {
    co_await sleep(loop, 50ms);
  }
  const auto permit = co_await one_call_.acquire();
  const Result<> prepared = co_await prepare_routed();
  if (!prepared) co_return fail(prepared.error(), "--pod-network={}", network::kRoutedNetwork);
  co_return prepared;
}

Task<Result<>> PodNetwork::prepare_routed() {
  Loop& loop = api_->loop();
  const auto found = co_await sandboxes_.pod_cidr();
  if (!found) co_return fail(found.error());
  const std::optional<Subnet> last_range = *found;
  const Result<Subnet> range = router_->range();
  if (range) {
    if (last_range == *range) co_return Result<>();
    // A Node that is made anew may get another range, and its old one may pass to another node.
    const Result<> changed = co_await sandboxes_.set_pod_cidr(*range);
    // Even after a failure the runtime may have given the old range up.
    const auto present = co_await sandboxes_.pod_cidr();
    if (last_range && (changed || (present && *present != last_range))) {
      co_await network::withdraw_direct_routing(loop, *last_range);
    }
    co_return changed;
  }
  if (!last_range || !router_->cut_off()) co_return fail(range.error());
  // Pods start without the API server, in the range that the node last had.
  const Result<> written = co_await network::write_rules_unless_present(loop, *last_range);
  // The router reports a failure of this once it has the Nodes.
  std::ignore = co_await network::allow_direct_routing(loop, *last_range);
  co_return written;
}

}  // namespace minion::executor
