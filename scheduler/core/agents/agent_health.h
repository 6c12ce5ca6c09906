// What the start or the end of a task says about its agent. An agent on which no task can start is
// marked unfit. Otherwise it would stay the emptiest, and be chosen for pod after pod.
#pragma once

#include "scheduler/core/agents/executors.h"

namespace minion::scheduler {

// "TASK_FAILED (REASON): MESSAGE"
std::string describe_task_end(const mesos::TaskStatus& status);

class AgentHealth {
 public:
  AgentHealth(const Context& context, AgentTable& agents, ExecutorTracker& executors)
      : context_(context), agents_(agents), executors_(executors) {}

  // Both are called before the task's stage is changed.
  void task_started(TrackedAgent& agent);
  void task_ended(TrackedAgent& agent, const TrackedTask& task, const mesos::TaskStatus& status);

 private:
  void launch_dropped(TrackedAgent& agent, const TrackedTask& task,
                      const mesos::TaskStatus& status);

  const Context& context_;
  AgentTable& agents_;
  ExecutorTracker& executors_;
};

}  // namespace minion::scheduler
