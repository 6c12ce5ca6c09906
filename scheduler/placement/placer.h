// Runs the plugins for one pod.
#pragma once

#include "scheduler/placement/plugin.h"

namespace minion::scheduler {

class Placer {
 public:
  // The plugins are in their order.
  Placer(const Request& request, const std::vector<Plugin>& plugins);

  // Whether its filter would say the same for any pod of the same PodSignature.
  bool is_impersonal() const { return impersonal_; }

  // That of the first rule to refuse.
  Refusal filter(const Candidate& candidate) const;

  // The index of the best, or of the first among equals. There is at least one.
  std::size_t choose(const std::vector<const Candidate*>& candidates) const;

  Claim reserve(Candidate& candidate) const;
  std::optional<Preparation> pre_bind(const Candidate& candidate) const;
  StringMap bind(const Claim& claim) const;

 private:
  struct WeightedRule {
    std::unique_ptr<Rule> rule;
    std::int64_t weight = 0;
  };
  std::vector<WeightedRule> rules_;
  bool impersonal_ = true;
};

// All that impersonal filters read of a pod that is on no node. The two must outlive it.
class PodSignature {
 public:
  PodSignature(const Pod& pod, const Demand& demand) : pod_(&pod), demand_(&demand) {}

  bool operator<(const PodSignature& other) const;

 private:
  const Pod* pod_;
  const Demand* demand_;
};

// Keeps from other pods as much of what a pod needs as the candidate has.
void set_aside(const Demand& demand, Candidate& candidate);

// Counts agents by what refused them.
class RefusalCounts {
 public:
  void add(const std::string& refusal) { ++counts_[refusal]; }

  // "0/3 agents are available: the node is cordoned (2 agents); ... (1 agent)"
  std::string str() const;

 private:
  std::map<std::string, int> counts_;
};

}  // namespace minion::scheduler
