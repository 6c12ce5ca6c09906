// Decides which agents get a minion although no pod is going there: all of them with
// --run-on-all-agents, those that are being upgraded, and those that only a minion can check.
//
// Mesos starts an executor only for a task, so the agent is sent the minion task alone. See
// minion_task.h.
#pragma once

#include "scheduler/core/agents/candidates.h"
#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

class MinionStarter {
 public:
  MinionStarter(Context& context, AgentTable& agents, const SchedulingQueue& queue,
                const CandidateBuilder& candidates)
      : context_(context), agents_(agents), queue_(queue), candidates_(candidates) {}

  // Sets each agent's wants_minion().
  void run();

 private:
  bool needs_minion(const TrackedAgent& agent) const;
  std::vector<const QueuedPod*> pods_that_need_cgroup_v1() const;

  Context& context_;
  AgentTable& agents_;
  const SchedulingQueue& queue_;
  const CandidateBuilder& candidates_;
};

}  // namespace minion::scheduler
