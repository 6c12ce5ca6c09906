// Decides which agents get a minion although no pod is going there: all of them with
// --run-on-all-agents or for a node port, those that are being upgraded, those that only a minion
// can check, and those where a minion has ended and left files.
//
// Mesos starts an executor only for a task, so the agent is sent the minion task alone. See
// minion_task.h.
#pragma once

#include "scheduler/core/agents/candidates.h"
#include "scheduler/core/agents/driver_search.h"
#include "scheduler/core/agents/node_pods.h"
#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

class MinionStarter {
 public:
  MinionStarter(Context& context, const ClusterCache& cache, AgentTable& agents,
                const NodePods& node_pods, const SchedulingQueue& queue,
                const CandidateBuilder& candidates)
      : context_(context),
        cache_(cache),
        agents_(agents),
        node_pods_(node_pods),
        queue_(queue),
        candidates_(candidates),
        driver_search_(context, cache, queue) {}

  // Sets each agent's wants_minion().
  void run();
  void executor_failed(const mesos::AgentId& agent_id);

 private:
  void update_clear_ups(TrackedAgent& agent);
  void probe_if_silent(TrackedAgent& agent);
  bool needs_minion(const TrackedAgent& agent) const;
  std::vector<const QueuedPod*> pods_that_need_cgroup_v1() const;

  Context& context_;
  const ClusterCache& cache_;
  AgentTable& agents_;
  const NodePods& node_pods_;
  const SchedulingQueue& queue_;
  const CandidateBuilder& candidates_;
  DriverSearch driver_search_;
};

}  // namespace minion::scheduler
