#include "scheduler/placement/topology_counts.h"

namespace minion::scheduler {

void TopologyCounts::count(const Node& node, int change) {
  const auto label = node.meta.labels.find(key_);
  if (label == node.meta.labels.end()) return;
  std::int64_t& pods = pods_[label->second];
  if (pods != 0 && --domains_with_[pods] == 0) domains_with_.erase(pods);
  pods += change;
  if (pods != 0) {
    ++domains_with_[pods];
  } else {
    pods_.erase(label->second);
  }
}

std::int64_t TopologyCounts::at(const Node& node) const {
  const auto label = node.meta.labels.find(key_);
  if (label == node.meta.labels.end()) return 0;
  const auto pods = pods_.find(label->second);
  return pods != pods_.end() ? pods->second : 0;
}

}  // namespace minion::scheduler
