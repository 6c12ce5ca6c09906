#include "network/route_plan.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace minion::network {
namespace {

constexpr std::string_view kChooseAnotherRange =
    "choose a --cluster-cidr that no host uses, and drain that node; then delete the Node if it "
    "has "
    "a podCIDR, and otherwise end its minion with `minion-scheduler kamikaze`";

// A host needs one address for itself and one for a pod, besides the range's first and last.
constexpr std::uint8_t kLongestPrefix = 30;

// `taken` do not overlap each other, so only the two nearest can overlap `range`.
bool overlaps_any(const std::set<Subnet>& taken, const Subnet& range) {
  const auto next = taken.lower_bound(range);
  return (next != taken.end() && next->overlaps(range)) ||
         (next != taken.begin() && std::prev(next)->overlaps(range));
}

class RoutePlanner {
 public:
  RoutePlanner(const std::string& self, Role role, const Underlay& underlay,
               std::vector<const Peer*> peers)
      : name_(self), role_(role), underlay_(underlay), by_age_(std::move(peers)) {
    std::ranges::stable_sort(by_age_, {}, &Peer::created);
    for (const Peer* peer : by_age_) {
      if (peer->meta.name == self) self_ = peer;
      if (peer->ip) hosts_.try_emplace(*peer->ip, peer->created);
    }
    if (self_ != nullptr && self_->ip) hosts_[*self_->ip] = WallTime::min();
  }

  RoutePlan run() && {
    plan_.own_range = own_range();
    if (plan_.own_range) taken_.insert(*plan_.own_range);
    for (const Peer* peer : by_age_) {
      // Another Node on this same host needs no route.
      const bool is_here = peer == self_ || (self_ != nullptr && peer->ip == self_->ip);
      if (!is_here && peer->pods && peer->ip && is_needed(*peer)) add_route(*peer);
    }
    return std::move(plan_);
  }

 private:
  Result<Subnet> own_range() const {
    if (self_ == nullptr) return fail("there is no Node {} yet, so it has no podCIDR", name_);
    if (self_->pods) return checked_range(*self_, role_);
    if (self_->has_other_range) {
      return fail(
          "the Node {} has only an IPv6 podCIDR, and Minion has no IPv6; give "
          "kube-controller-manager an IPv4 --cluster-cidr",
          name_);
    }
    return fail(
        "the Node {} has no podCIDR, and no range from minion-scheduler; see the scheduler's "
        "health, or start kube-controller-manager with --allocate-node-cidrs and a --cluster-cidr "
        "that has room",
        name_);
  }

  // A node chooses its own range when it registers. The range must not contain a host's address, or
  // its route would capture that host's traffic.
  Result<Subnet> checked_range(const Peer& peer, Role role) const {
    const Subnet range = *peer.pods;
    if (role == Role::kGateway) return range;
    const auto refuse = [&](std::string_view fault) {
      return fail("the podCIDR {} of the Node {} {}; {}", range, peer.meta.name, fault,
                  kChooseAnotherRange);
    };
    for (auto host = hosts_.lower_bound(range.first);
         host != hosts_.end() && host->first <= range.last(); ++host) {
      if (host->second > peer.created) continue;
      return refuse(fmt::format("holds the node address {}", host->first));
    }
    if (!range.first.is_ordinary() || !range.last().is_ordinary()) {
      return refuse("is not of ordinary addresses");
    }
    if (range.length > kLongestPrefix) return refuse("is too small");
    for (const Subnet& network : underlay_.networks) {
      // Such a network is the bridge that another mode has made for this node's pods.
      if (&peer == self_ && network == range) continue;
      if (network.overlaps(range)) {
        return refuse(fmt::format("overlaps this host's network {}", network));
      }
    }
    return role == Role::kGuest ? Subnet{own_address_in(range), 32} : range;
  }

  bool is_on_link(const Peer& peer) const {
    return std::ranges::any_of(underlay_.on_link,
                               [&](const Subnet& network) { return network.contains(*peer.ip); });
  }

  // Idle agents get their routes beforehand, so that those are there even if this minion is down
  // when the agent's first pod starts.
  bool is_needed(const Peer& peer) const {
    if (role_ == Role::kRouted) return peer.role != Role::kGateway;
    if (role_ == Role::kOverlay) return peer.role != Role::kForeign || is_on_link(peer);
    return is_flat(peer.role) || peer.role == Role::kBridge;
  }

  void leave_out(const Peer& peer, std::string why) {
    if (plan_.cut_off.empty() && is_flat(role_) && is_flat(peer.role) && peer.answers) {
      plan_.cut_off = why;
    }
    plan_.problems.push_back(std::move(why));
  }

  void add_route(const Peer& peer) {
    const Result<Subnet> range = checked_range(peer, peer.role);
    if (!range) return leave_out(peer, range.error().message);
    if (overlaps_any(taken_, {*peer.ip, 32})) {
      return leave_out(
          peer, fmt::format(
                    "the address {} of the Node {} is in an older Node's podCIDR; give it another",
                    *peer.ip, peer.meta.name));
    }
    if (overlaps_any(taken_, *range)) {
      return leave_out(
          peer,
          fmt::format(
              "the podCIDR {} of the Node {} overlaps another node's; delete one of the two Nodes",
              *range, peer.meta.name));
    }
    const bool has_tunnel =
        role_ != Role::kRouted && peer.role != Role::kRouted && peer.role != Role::kForeign;
    taken_.insert(*range);
    plan_.routes[*range] = {
        .name = peer.meta.name,
        .host = *peer.ip,
        .path = has_tunnel ? Path::kTunnel : Path::kDirect,
        .may_be_direct = role_ == Role::kOverlay && peer.role == role_ && is_on_link(peer),
        .checked = is_flat(peer.role) && peer.answers};
  }

  const std::string& name_;
  const Role role_;
  const Underlay& underlay_;
  std::vector<const Peer*> by_age_;
  const Peer* self_ = nullptr;
  std::map<Ipv4, WallTime> hosts_;  // Each host's address, and since when a peer has it.
  std::set<Subnet> taken_;
  RoutePlan plan_;
};

}  // namespace

RoutePlan plan_routes(const std::string& self, Role role, const Underlay& underlay,
                      const std::vector<const Peer*>& peers) {
  return RoutePlanner(self, role, underlay, peers).run();
}

}  // namespace minion::network
