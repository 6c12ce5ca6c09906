// The view of the cluster that plugins are given, for one round of decisions.
#pragma once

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

class Snapshot {
 public:
  explicit Snapshot(State& state);

  const Cluster& cluster() const { return cluster_; }
  void add_resident(const Pod& pod, const Node& node);

  Prospect whole(Site& site) const;
  Prospect offered(Site& site, mesos::Resources resources) const;

 private:
  Prospect prospect(Site& site, mesos::Resources resources, bool is_offer) const;

  const Settings& settings_;
  Cluster cluster_;
  std::map<const Node*, std::int64_t> pod_counts_;
};

}  // namespace minion::scheduler
