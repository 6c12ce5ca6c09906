// Picks agents on which to start a minion only to learn whether they have a CSI driver.
//
// A DaemonSet's pod starts a minion by itself. A driver that is a static pod, or a service of the
// host's, registers only once something else has. A pod that needs the driver cannot be that, since
// it goes only where the driver has registered.
#pragma once

#include "scheduler/core/agents/agent_table.h"
#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

class DriverSearch {
 public:
  DriverSearch(const Context& context, const ClusterCache& cache, const SchedulingQueue& queue)
      : context_(context), cache_(cache), queue_(queue) {}

  // Sets minion_launches.drivers of one agent at most, and of each agent only once. So a pod whose
  // driver exists nowhere starts few minions, which end when they have been idle.
  void run(AgentTable& agents);

 private:
  bool might_serve(const TrackedAgent& agent, const QueuedPod& queued,
                   const std::set<CsiUse>& uses) const;

  const Context& context_;
  const ClusterCache& cache_;
  const SchedulingQueue& queue_;
  TimePoint next_run_;
};

}  // namespace minion::scheduler
