#include "network/router.h"

#include "network/host_routes.h"

namespace minion::network {
namespace {

// Another program may flush the routes and rules, and the router is not told. So it rewrites them
// this often.
constexpr Duration kBetweenRepairs = 15s;

bool same_addresses(const Peer& one, const Peer& other) {
  return one.ip == other.ip && one.pods == other.pods &&
         one.has_other_range == other.has_other_range;
}

}  // namespace

Router::Router(kube::Client& client, std::string node_name)
    : client_(client),
      node_name_(std::move(node_name)),
      docker_drops_(client.loop(), [this] { changed_.notify(); }),
      nodes_(
          client, {.path = "/api/v1/nodes"}, decode_peer,
          [this](const auto& before, const auto& after) {
            if (!before || !after || !same_addresses(*before, *after)) changed_.notify();
          },
          [this] { changed_.notify(); }),
      job_(client.loop(), maintain_host()) {}

Result<Subnet> Router::range() const {
  if (cut_off()) return fail("{}", watch_problem());
  return range_;
}

std::vector<std::string> Router::problems() const {
  return {watch_problem(), range_warning_.problem(), route_warning_.problem()};
}

std::string Router::watch_problem() const {
  if (nodes_.problem().empty()) return "";
  return fmt::format("the pod network cannot follow the Nodes: {}", nodes_.problem());
}

Task<> Router::maintain_host() {
  for (;;) {
    co_await changed_.wait_at_most(client_.loop(), kBetweenRepairs);
    // With an incomplete list of Nodes, the router would remove working routes that an earlier
    // executor left.
    if (!nodes_.synced()) continue;
    co_await sync_host();
    // Gathers a burst of new nodes.
    co_await sleep(client_.loop(), 100ms);
  }
}

Task<> Router::sync_host() {
  std::vector<const Peer*> nodes;
  for (const auto& entry : nodes_.objects()) nodes.push_back(entry.second.get());
  RoutePlan plan = plan_routes(node_name_, nodes);

  if (const Result<> routed = write_routes(plan.routes); !routed) {
    plan.problems.push_back(routed.error().message);
  }
  if (plan.own_range) {
    const Result<> allowed = co_await allow_direct_routing(client_.loop(), *plan.own_range);
    if (!allowed) plan.problems.push_back(allowed.error().message);
    const Result<> written = co_await write_rules(client_.loop(), *plan.own_range, plan.routes);
    if (!written) plan.own_range = fail(written.error());
  }
  plan.problems.empty() ? route_warning_.clear() : route_warning_.report(plan.problems.front());
  range_ = plan.own_range;
  range_ ? range_warning_.clear() : range_warning_.report(range_.error().message);
}

}  // namespace minion::network
