// Binds a pod to its node once its task has started. The Binding carries the annotations that name
// the task, which is how the executor and the next scheduler match the two.
#pragma once

#include "scheduler/core/activity.h"
#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

class Binder {
 public:
  Binder(Context& context, const ClusterCache& cache, const AgentTable& agents, PodTable& pods,
         TaskTable& tasks, Activity& activity)
      : context_(context),
        cache_(cache),
        agents_(agents),
        pods_(pods),
        tasks_(tasks),
        activity_(activity) {}

  // For both, the task is its pod's task.
  void bind(TrackedTask& task);
  // `kubectl replace` drops the annotations, which would take the pod out of its Services.
  void restore_lost_annotations(TrackedTask& task);

  void bind_ended(const mesos::TaskId& id, const Result<>& outcome);

 private:
  void send_binding(const TrackedTask& task, const PodPointer& pod);

  Context& context_;
  const ClusterCache& cache_;
  const AgentTable& agents_;
  PodTable& pods_;
  TaskTable& tasks_;
  Activity& activity_;
};

}  // namespace minion::scheduler
