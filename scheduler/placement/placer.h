// Runs the plugins for one pod.
#pragma once

#include "scheduler/placement/plugin.h"

namespace minion::scheduler {

class Placer {
 public:
  // The plugins must be sorted by their `order`.
  Placer(const Request& request, const std::vector<Plugin>& plugins);

  // Whether filter() would give the same result for any pod with the same PodSignature.
  bool is_impersonal() const { return impersonal_; }

  // The refusal of the first rule that refuses.
  Refusal filter(const Candidate& candidate) const;

  // The index of the best candidate, or of the first among equals. There must be at least one.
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

// All that impersonal filters read of an unbound pod. The pod and the demand must outlive it.
class PodSignature {
 public:
  PodSignature(const Pod& pod, const Demand& demand) : pod_(&pod), demand_(&demand) {}

  bool operator<(const PodSignature& other) const;

 private:
  const Pod* pod_;
  const Demand* demand_;
};

// Takes what a pod needs out of the candidate, or as much of it as the candidate has, so that other
// pods cannot have it.
void set_aside(const Demand& demand, Candidate& candidate);

// Counts agents by what refused them.
class RefusalCounts {
 public:
  void add(const std::string& refusal) { ++counts_[refusal]; }

  // As kube-scheduler says it: "0/3 nodes are available: 2 node(s) were unschedulable, 1 ..."
  std::string str() const;

 private:
  std::map<std::string, int> counts_;
};

}  // namespace minion::scheduler
