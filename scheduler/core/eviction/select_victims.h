// Finds the pods on one agent whose eviction would make room for a preemptor.
#pragma once

#include "scheduler/core/agents/candidates.h"
#include "scheduler/core/eviction/evict_pods.h"
#include "scheduler/core/pods/dry_run.h"
#include "scheduler/core/queue/queued_pod.h"

namespace minion::scheduler {

// The queued pods, by their destination().
using NominatedPods = std::multimap<std::string, QueuedPod*>;

class VictimSelector {
 public:
  // What is the same for every agent.
  struct Inputs {
    const Settings& settings;
    ClusterCache& cache;
    const CandidateBuilder& candidates;
    const NominatedPods& nominated;
    const Pod& preemptor;
    const Demand& demand;
  };

  // `free` is what the preemptor can count on there before any eviction.
  VictimSelector(const Inputs& inputs, const AgentAllocation& allocation, mesos::Resources free)
      : inputs_(inputs), allocation_(allocation), free_(std::move(free)), dry_run_(inputs.cache) {}

  // Whether the preemptor fits without the pods that have been removed so far. `placer` is its own.
  bool fits(const Placer& placer) const;

  // The most important victim comes first. The list is empty if pods that are leaving anyway make
  // the room. Returns nothing if evictions cannot make it.
  std::optional<std::vector<TrackedPod*>> select(const DisruptionsAllowed& disruptions);

  // Roughly how many pods it has looked at.
  std::size_t work() const { return work_; }

 private:
  std::vector<QueuedPod*> nominated_ahead() const;
  bool reprieve(TrackedPod& tracked);
  bool test_fit();

  const Inputs& inputs_;
  const AgentAllocation& allocation_;
  mesos::Resources free_;
  DryRun dry_run_;
  std::map<const Pod*, mesos::Resources> removed_;  // Each with its share of the agent.
  std::size_t work_ = 0;
};

}  // namespace minion::scheduler
