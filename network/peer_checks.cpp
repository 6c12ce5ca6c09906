#include "network/peer_checks.h"

#include <algorithm>

namespace minion::network {
namespace {

constexpr int kMissesOfADirectPath = 3;
constexpr int kMissesOfAPeer = 10;
constexpr std::size_t kMostPeersAtOnce = 128;

// In a large cluster each peer is tried less often, so that a node's cost stays the same.
constexpr Duration kShortestRound = 5s;
constexpr Duration kRoundForEachPeer = 250ms;

}  // namespace

void PeerChecks::set_peers(const Routes& routes, const std::set<Subnet>& direct, TimePoint now) {
  std::map<Ipv4, Check> earlier = std::exchange(checks_, {});
  for (const auto& [range, route] : routes) {
    const Ipv4 target = own_address_in(range);
    Check check{.direct = direct.contains(range), .due = now};
    const auto known = earlier.find(target);
    if (known != earlier.end() && known->second.route.host == route.host) {
      check.direct = known->second.direct;
      if (known->second.route.checked && route.checked) check = known->second;
    }
    check.route = route;
    check.direct = check.direct && route.may_be_direct;
    if (route.checked || check.direct) checks_.emplace_hint(checks_.end(), target, check);
  }
}

std::vector<Ping> PeerChecks::take_due(TimePoint now) {
  std::vector<std::pair<TimePoint, Ipv4>> due;
  for (const auto& [target, check] : checks_) {
    if (check.route.checked && check.due <= now) due.emplace_back(check.due, target);
  }
  std::ranges::sort(due);
  due.resize(std::min(due.size(), kMostPeersAtOnce));

  std::vector<Ping> pings;
  for (const auto& [since, target] : due) {
    Check& check = checks_.at(target);
    if (check.misses >= kMissesOfADirectPath) set_direct(check, false);
    check.due = now + (++check.misses > kMissesOfAPeer ? 4 * kRetryInterval : kRetryInterval);
    pings.push_back({target});
    if (check.route.may_be_direct && !check.direct) pings.push_back({target, check.route.host});
  }
  return pings;
}

void PeerChecks::answered(Ipv4 target, bool sent_directly, TimePoint now) {
  const auto found = checks_.find(target);
  if (found == checks_.end()) return;
  Check& check = found->second;
  if (sent_directly && check.route.may_be_direct) set_direct(check, true);
  check.heard = true;
  check.misses = 0;
  check.due = now + std::max(kShortestRound, kRoundForEachPeer * std::ssize(checks_));
}

void PeerChecks::set_direct(Check& check, bool direct) {
  if (std::exchange(check.direct, direct) != direct) paths_changed_ = true;
}

TimePoint PeerChecks::next_due() const {
  TimePoint next = TimePoint::max();
  for (const auto& [target, check] : checks_) {
    if (check.route.checked) next = std::min(next, check.due);
  }
  return next;
}

void PeerChecks::choose_paths(Routes& routes) const {
  for (auto& [range, route] : routes) {
    const auto found = checks_.find(own_address_in(range));
    if (found != checks_.end() && found->second.direct) route.path = Path::kDirect;
  }
}

bool PeerChecks::is_conclusive() const {
  return std::ranges::all_of(checks_, [](const auto& entry) {
    const Check& check = entry.second;
    return !check.route.checked || check.heard || check.misses > kMissesOfAPeer;
  });
}

std::vector<PeerRoute> PeerChecks::unreachable() const {
  std::vector<PeerRoute> silent;
  for (const auto& [target, check] : checks_) {
    if (check.misses > kMissesOfAPeer) silent.push_back(check.route);
  }
  return silent;
}

}  // namespace minion::network
