#include "network/route_plan.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace minion::network {
namespace {

constexpr std::string_view kChooseAnotherRange =
    "give kube-controller-manager a --cluster-cidr that no host uses, and delete that Node";

// A node names its own range when it registers, and a route to it must not capture a host.
Result<Subnet> checked_range(const Peer& node, const std::set<Ipv4>& hosts) {
  const Subnet range = *node.pods;
  const auto host = hosts.lower_bound(range.first);
  if (host != hosts.end() && *host <= range.last()) {
    return fail("the podCIDR {} of the Node {} holds the node address {}; {}", range,
                node.meta.name, *host, kChooseAnotherRange);
  }
  if (!range.first.is_ordinary() || !range.last().is_ordinary()) {
    return fail("the podCIDR {} of the Node {} is not of ordinary addresses; {}", range,
                node.meta.name, kChooseAnotherRange);
  }
  return range;
}

Result<Subnet> range_of_self(const std::string& name, const Peer* self,
                             const std::set<Ipv4>& hosts) {
  if (self == nullptr) return fail("there is no Node {} yet, so it has no podCIDR", name);
  if (self->pods) return checked_range(*self, hosts);
  if (self->has_other_range) {
    return fail(
        "the Node {} has only an IPv6 podCIDR, and Minion has no IPv6; give "
        "kube-controller-manager an IPv4 --cluster-cidr",
        name);
  }
  return fail(
      "the Node {} has no podCIDR; start kube-controller-manager with --allocate-node-cidrs and a "
      "--cluster-cidr that has room",
      name);
}

// `taken` do not overlap each other, so only the two nearest can overlap `range`.
bool overlaps_any(const std::set<Subnet>& taken, const Subnet& range) {
  const auto next = taken.lower_bound(range);
  return (next != taken.end() && next->overlaps(range)) ||
         (next != taken.begin() && std::prev(next)->overlaps(range));
}

}  // namespace

Peer decode_peer(JsonView node) {
  const JsonView metadata = node["metadata"];
  Peer peer{.meta = {metadata["name"].string(), kube::Uid(metadata["uid"].string()),
                     metadata["resourceVersion"].string()}};
  for (const JsonView address : node["status"]["addresses"].items()) {
    if (peer.ip || address["type"].text() != "InternalIP") continue;
    peer.ip = Ipv4::parse(address["address"].string());
  }
  for (const std::string& text : node["spec"]["podCIDRs"].strings()) {
    if (const auto range = Subnet::parse(text)) {
      peer.pods = range;
    } else {
      peer.has_other_range = true;
    }
  }
  return peer;
}

RoutePlan plan_routes(const std::string& self, const std::vector<const Peer*>& nodes) {
  const Peer* own = nullptr;
  std::set<Ipv4> hosts;
  for (const Peer* node : nodes) {
    if (node->meta.name == self) own = node;
    if (node->ip) hosts.insert(*node->ip);
  }
  RoutePlan plan{.own_range = range_of_self(self, own, hosts)};
  std::set<Subnet> taken;
  if (plan.own_range) taken.insert(*plan.own_range);

  for (const Peer* node : nodes) {
    // Another Node on this same host needs no route.
    if (node == own || !node->pods || !node->ip || (own != nullptr && node->ip == own->ip))
      continue;
    const Result<Subnet> range = checked_range(*node, hosts);
    if (!range) {
      plan.problems.push_back(range.error().message);
    } else if (overlaps_any(taken, *range)) {
      plan.problems.push_back(fmt::format(
          "the podCIDR {} of the Node {} overlaps another node's; delete one of the two Nodes",
          *range, node->meta.name));
    } else {
      taken.insert(*range);
      plan.routes[*range] = *node->ip;
    }
  }
  return plan;
}

}  // namespace minion::network
