// What the start or the end of a task says about its agent. An agent on which no task can start is
// marked unfit. Otherwise it would stay the emptiest, and be chosen for pod after pod.
#pragma once

#include "scheduler/core/agents/executors.h"
#include "scheduler/core/tasks/failed_launch_tracker.h"

namespace minion::scheduler {

// "TASK_FAILED (REASON): MESSAGE"
std::string describe_task_end(const mesos::TaskStatus& status);

class AgentHealth {
 public:
  AgentHealth(const Context& context, AgentTable& agents, const TaskTable& tasks,
              const PodTable& pods, ExecutorTracker& executors,
              FailedLaunchTracker& failed_launches)
      : context_(context),
        agents_(agents),
        tasks_(tasks),
        pods_(pods),
        executors_(executors),
        failed_launches_(failed_launches) {}

  // Both are called before the task's stage is changed.
  void task_started(TrackedAgent& agent, const TrackedTask& task);
  void task_ended(TrackedAgent& agent, const TrackedTask& task, const mesos::TaskStatus& status);

 private:
  void cgroup_update_failed(TrackedAgent& agent, const TrackedTask& task,
                            const mesos::TaskStatus& status);
  void launch_dropped(TrackedAgent& agent, const TrackedTask& task,
                      const mesos::TaskStatus& status);

  const Context& context_;
  AgentTable& agents_;
  const TaskTable& tasks_;
  const PodTable& pods_;
  ExecutorTracker& executors_;
  FailedLaunchTracker& failed_launches_;
};

}  // namespace minion::scheduler
