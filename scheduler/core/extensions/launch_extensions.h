// Launches extension tasks for the open requests. They are served before any waiting pod, since
// most are for memory that is in use already. The others leave the room that is kept for a pod.
#pragma once

#include "scheduler/core/extensions/usage_table.h"
#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

class ExtensionLauncher {
 public:
  ExtensionLauncher(Context& context, const AgentTable& agents, const PodTable& pods,
                    TaskTable& tasks, const SchedulingQueue& queue, UsageTable& usage)
      : context_(context),
        agents_(agents),
        pods_(pods),
        tasks_(tasks),
        queue_(queue),
        usage_(usage) {}

  // Moves resources of the offers into their `tasks`, for TaskLauncher to accept.
  void run(MergedOffers& offers);

 private:
  void serve(const TrackedAgent& agent, const contract::ExtensionRequest& request,
             contract::CpuAndMemory kept, MergedOffers& offers);
  std::map<std::string, contract::CpuAndMemory> room_kept_by_node() const;
  Millicpu cpu_room_on(const TrackedAgent& agent) const;

  Context& context_;
  const AgentTable& agents_;
  const PodTable& pods_;
  TaskTable& tasks_;
  const SchedulingQueue& queue_;
  UsageTable& usage_;
};

}  // namespace minion::scheduler
