// Decides which agents get a minion although no pod is going there: all of them with
// --run-on-all-agents, those that are being upgraded, and those that only a minion can check.
//
// Mesos starts an executor only for a task, so the agent is sent a start task, which has no pod.
// The minion finishes that task once it has found the agent fit, and keeps running.
#pragma once

#include "scheduler/core/agents/candidates.h"
#include "scheduler/core/queue/scheduling_queue.h"
#include "scheduler/core/tasks/failed_launch_tracker.h"

namespace minion::scheduler {

class MinionStarter {
 public:
  MinionStarter(Context& context, AgentTable& agents, const SchedulingQueue& queue,
                const CandidateBuilder& candidates, const FailedLaunchTracker& failed_launches)
      : context_(context),
        agents_(agents),
        queue_(queue),
        candidates_(candidates),
        failed_launches_(failed_launches) {}

  // Sets each agent's wants_minion().
  void run();

 private:
  bool needs_minion(const TrackedAgent& agent) const;
  std::vector<const QueuedPod*> pods_that_need_cgroup_v1() const;

  Context& context_;
  AgentTable& agents_;
  const SchedulingQueue& queue_;
  const CandidateBuilder& candidates_;
  const FailedLaunchTracker& failed_launches_;
};

// Takes a start task's resources out of `free`, and delays the agent's next start task. Returns
// nothing if `free` is too little.
std::optional<mesos::Resources> take_for_start_task(Context& context, TrackedAgent& agent,
                                                    mesos::Resources& free);

}  // namespace minion::scheduler
