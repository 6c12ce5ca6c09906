#include "network/route_plan.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace minion::network {
namespace {

constexpr std::string_view kChooseAnotherRange =
    "give kube-controller-manager a --cluster-cidr that no host uses, and delete that Node";

// Each node address, and since when a Node has it.
using Hosts = std::map<Ipv4, WallTime>;

// A node chooses its own range when it registers. The range must not contain a node's address, or
// its route would capture that host's traffic.
Result<Subnet> checked_range(const Peer& node, const Hosts& hosts) {
  const Subnet range = *node.pods;
  for (auto host = hosts.lower_bound(range.first);
       host != hosts.end() && host->first <= range.last(); ++host) {
    if (host->second > node.created) continue;
    return fail("the podCIDR {} of the Node {} holds the node address {}; {}", range,
                node.meta.name, host->first, kChooseAnotherRange);
  }
  if (!range.first.is_ordinary() || !range.last().is_ordinary()) {
    return fail("the podCIDR {} of the Node {} is not of ordinary addresses; {}", range,
                node.meta.name, kChooseAnotherRange);
  }
  return range;
}

Result<Subnet> range_of_self(const std::string& name, const Peer* self, const Hosts& hosts) {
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
  Peer peer{.meta = {metadata["name"].string(), kube::Uid(metadata["uid"].string())},
            .created = parse_time(metadata["creationTimestamp"].text()).value_or(WallTime())};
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
  std::vector<const Peer*> by_age = nodes;
  std::ranges::stable_sort(by_age, {}, &Peer::created);
  Hosts hosts;
  for (const Peer* node : by_age) {
    if (node->meta.name == self) own = node;
    if (node->ip) hosts.try_emplace(*node->ip, node->created);
  }
  if (own != nullptr && own->ip) hosts[*own->ip] = WallTime::min();
  RoutePlan plan{.own_range = range_of_self(self, own, hosts)};
  std::set<Subnet> taken;
  if (plan.own_range) taken.insert(*plan.own_range);

  for (const Peer* node : by_age) {
    // Another Node on this same host needs no route.
    if (node == own || !node->pods || !node->ip || (own != nullptr && node->ip == own->ip))
      continue;
    const Result<Subnet> range = checked_range(*node, hosts);
    if (!range) {
      plan.problems.push_back(range.error().message);
    } else if (overlaps_any(taken, {*node->ip, 32})) {
      plan.problems.push_back(fmt::format(
          "the address {} of the Node {} is in an older Node's podCIDR; give it another", *node->ip,
          node->meta.name));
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
