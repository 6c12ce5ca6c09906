// Applies Mesos's status updates to the tasks. An update that ends a task is acknowledged here.
// TaskReconciler acknowledges the others, once the pod is bound.
#pragma once

#include "scheduler/core/activity.h"
#include "scheduler/core/agents/agent_health.h"

namespace minion::scheduler {

// Removes a task that has ended or has been given up, and makes its pod back off. `how` is for the
// pod's owner.
void end_task(Context& context, AgentTable& agents, PodTable& pods, TaskTable& tasks,
              const TrackedTask& task, std::optional<contract::TaskEndReason> ending,
              const std::string& how);

class StatusUpdateHandler {
 public:
  StatusUpdateHandler(Context& context, AgentTable& agents, PodTable& pods, TaskTable& tasks,
                      AgentHealth& health, Activity& activity)
      : context_(context),
        agents_(agents),
        pods_(pods),
        tasks_(tasks),
        health_(health),
        activity_(activity) {}

  void handle(const mesos::TaskStatus& status);

 private:
  TrackedTask& add_unknown_task(const mesos::TaskStatus& status);
  void handle_start(TrackedAgent& agent, TrackedTask& task);
  void record_extension(const TrackedAgent& agent, const TrackedTask& task);
  bool wait_for_agents_update(const mesos::TaskStatus& status);
  void handle_end(const mesos::TaskStatus& status);
  void tell_executor_that_it_is_gone(const TrackedTask& task);
  void end_known_task(const TrackedTask& task, const mesos::TaskStatus& status);

  Context& context_;
  AgentTable& agents_;
  PodTable& pods_;
  TaskTable& tasks_;
  AgentHealth& health_;
  Activity& activity_;
};

}  // namespace minion::scheduler
