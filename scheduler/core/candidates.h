// The view of the cluster that plugins are given, for one round of decisions.
#pragma once

#include <set>

#include "scheduler/core/state.h"
#include "scheduler/placement/placer.h"

namespace minion::scheduler {

// A candidate, or why the agent is none for any pod.
struct Prospect {
  Site* site = nullptr;
  Refusal refusal;
  Candidate candidate;
  mesos::Resources for_executor;  // Empty if one runs there.
};

// What plugins have given a pod that has a task or is bound.
std::vector<std::string> holds_of(const State& state, const PodRecord& record);

class Snapshot {
 public:
  explicit Snapshot(State& state);

  const Cluster& cluster() const { return cluster_; }
  // For a pod that is given a task or a reservation in this round.
  void add_resident(const Pod& pod, const Node& node, const Claim& claim);
  void count_task(const Node& node) { ++pod_counts_[&node]; }

  Prospect whole(Site& site) const;
  Prospect offered(Site& site, mesos::Resources resources) const;

 private:
  Prospect prospect(Site& site, mesos::Resources resources, bool is_offer) const;

  const State& state_;
  const Settings& settings_;
  std::set<const Pod*> reserved_;
  Cluster cluster_;
  std::map<const Node*, std::int64_t> pod_counts_;
};

}  // namespace minion::scheduler
