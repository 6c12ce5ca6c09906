// Counts of pods by topology domain, for pod affinity and topology spread.
#pragma once

#include <map>
#include <unordered_map>

#include "scheduler/model/pod.h"

namespace minion::scheduler {

// Which pods to count.
struct PodQuery {
  std::string topology_key;
  std::vector<PodTerm> terms;  // A pod must be selected by them all. There is at least one.
  bool counts_terminating = true;
  // If set, the pod must also be on one of this scheduler's nodes that these rules allow.
  std::optional<NodeRules> nodes;

  auto operator<=>(const PodQuery&) const = default;
};

class TopologyCounts {
 public:
  explicit TopologyCounts(std::string topology_key) : key_(std::move(topology_key)) {}

  // A node without the label is in no domain, and has no pods.
  void count(const Node& node, int change);
  std::int64_t at(const Node& node) const;

  // These three consider only the domains that have at least one pod.
  std::int64_t domains() const { return std::ssize(pods_); }
  std::int64_t fewest() const { return pods_.empty() ? 0 : domains_with_.begin()->first; }
  std::int64_t most() const { return pods_.empty() ? 0 : domains_with_.rbegin()->first; }

 private:
  std::string key_;
  std::unordered_map<std::string, std::int64_t> pods_;
  std::map<std::int64_t, std::int64_t> domains_with_;  // How many domains have each number of pods.
};

using TopologyCountsPointer = std::shared_ptr<const TopologyCounts>;

}  // namespace minion::scheduler
