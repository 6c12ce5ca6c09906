// Evicts pods that are no longer where they should be, at most one in each --rebalance-interval.
#pragma once

#include "scheduler/core/agents/candidates.h"
#include "scheduler/core/eviction/evict_pods.h"
#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

class Rebalancer {
 public:
  Rebalancer(Context& context, PodTable& pods, const SchedulingQueue& queue,
             const CandidateBuilder& candidates)
      : context_(context), pods_(pods), queue_(queue), candidates_(candidates) {}

  // The first round comes one interval after each subscription.
  void subscribed() { last_run_ = context_.now(); }

  bool has_work() const;
  void run(const Allocations& allocations, DisruptionsAllowed& disruptions);

 private:
  struct NodeRoom {
    const AgentAllocation* allocation = nullptr;
    Candidate candidate;
    Bytes headroom;  // The agent's memory, less what its pods may use.
  };
  using Rooms = std::map<std::string, NodeRoom>;  // By node.

  Rooms read_rooms(const Allocations& allocations) const;
  std::vector<TrackedPod*> pods_to_check(const Rooms& rooms);
  std::optional<std::string> why_move(const TrackedPod& tracked, const Rooms& rooms) const;

  Context& context_;
  PodTable& pods_;
  const SchedulingQueue& queue_;
  const CandidateBuilder& candidates_;
  TimePoint last_run_;
  kube::Uid last_checked_;
};

}  // namespace minion::scheduler
