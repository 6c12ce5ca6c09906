// Makes room for a pod that fits nowhere, by evicting pods of a lower priority.
//
// Only the nominated node is remembered. Each poll of the master brings a new plan, in which pods
// that are already leaving cost nothing. So a plan that is under way wins again, and evicts no
// more.
#pragma once

#include "scheduler/core/eviction/select_victims.h"
#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

class Preemptor {
 public:
  Preemptor(Context& context, ClusterCache& cache, const AgentTable& agents, const PodTable& pods,
            SchedulingQueue& queue, OfferPool& offers, const CandidateBuilder& candidates)
      : context_(context),
        cache_(cache),
        agents_(agents),
        pods_(pods),
        queue_(queue),
        offers_(offers),
        candidates_(candidates) {}

  bool has_work() const;
  void run(const Allocations& allocations, DisruptionsAllowed& disruptions);

 private:
  struct Plan;
  struct Round;
  using Agents = std::vector<const AgentAllocation*>;

  bool may_preempt(const QueuedPod& queued) const;
  void make_room_for(QueuedPod& queued, Round& round);
  Agents agents_for(const QueuedPod& queued, const Round& round);
  void nominate(QueuedPod& queued, const std::string& node_name, Round& round);

  Context& context_;
  ClusterCache& cache_;
  const AgentTable& agents_;
  const PodTable& pods_;
  SchedulingQueue& queue_;
  OfferPool& offers_;
  const CandidateBuilder& candidates_;
  std::uint64_t pass_ = 1;  // Counts the passes over the queue. One pass may take several rounds.
};

}  // namespace minion::scheduler
