#include "scheduler/core/nodes/lease_schedule.h"

#include <algorithm>

#include "common/kube/node_lease.h"

namespace minion::scheduler {
namespace {

constexpr std::int64_t kMostLeasesAtKubeletPace = 500;
constexpr Duration kLongestLeaseInterval = 20s;
constexpr Duration kBeforeLeaseRetry = 2s;
// The rate limit saves up unused renewals for at most this long, which bounds a burst.
constexpr Duration kLeaseTurnsKept = 250ms;

}  // namespace

LeaseSchedule::LeaseSchedule(TimePoint now, WallTime wall_time)
    : wall_offset_(wall_time.time_since_epoch() - now.time_since_epoch()) {}

Duration LeaseSchedule::interval() const {
  return std::ssize(nodes_) <= kMostLeasesAtKubeletPace ? kube::kBetweenNodeLeaseRenewals
                                                        : kLongestLeaseInterval;
}

TimePoint LeaseSchedule::latest_slot(const Node& node, TimePoint now) const {
  const Duration phase(std::hash<std::string>()(node.meta.name) % kLongestLeaseInterval.count());
  return now - (now.time_since_epoch() + wall_offset_ + phase) % interval();
}

void LeaseSchedule::set_nodes(const std::vector<NodePointer>& nodes, TimePoint now) {
  auto before = std::exchange(nodes_, {});
  nodes_.reserve(nodes.size());
  for (const NodePointer& node : nodes) nodes_.emplace(node->meta.uid, node);
  for (const auto& [uid, node] : nodes_) {
    if (before.erase(uid) == 0) due_.add_at(latest_slot(*node, now), uid);
  }
  for (const auto& entry : before) due_.cancel(entry.first);
}

NodePointer LeaseSchedule::take_due(TimePoint now) {
  const auto uid = now >= next_turn_ ? due_.take_due(now) : std::nullopt;
  if (!uid) return nullptr;
  const NodePointer& node = nodes_.at(*uid);
  due_.add_at(latest_slot(*node, now) + interval(), *uid);
  // A backlog is worked off at twice the steady rate.
  const std::int64_t count = std::max<std::int64_t>(std::ssize(nodes_), 1000);
  next_turn_ = std::max(next_turn_, now - kLeaseTurnsKept) + kLongestLeaseInterval / (2 * count);
  return node;
}

void LeaseSchedule::retry(const Node& node, TimePoint now) {
  if (nodes_.contains(node.meta.uid)) due_.add_at(now + kBeforeLeaseRetry, node.meta.uid);
}

}  // namespace minion::scheduler
