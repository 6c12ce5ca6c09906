// How much CPU the cgroup of an agent's executor can take. Mesos writes the sums of the tasks'
// requests and limits to that cgroup, and destroys the executor if the kernel refuses either.
#pragma once

#include "scheduler/core/agents/tracked_agent.h"
#include "scheduler/core/tasks/task_table.h"

namespace minion::scheduler {

// The most CPU that the executor and its tasks may request together. Nothing if the agent's own
// size is the only bound.
std::optional<Millicpu> cpu_request_ceiling(const TrackedAgent& agent);

// On an agent that is large enough to have a ceiling, the id ends in the task's CPU request, such
// as "-1500m". Reconciliation tells the next scheduler only the id, and by then the pod may have
// been resized or deleted.
mesos::TaskId new_task_id_on(const TrackedAgent& agent, const kube::Uid& pod, Millicpu cpu,
                             Random& random);

// Call this when the kernel has refused the CPU quota of the executor of `task`, while the task is
// still in the table. It gives the agent a LimitCeiling, or lowers the one that it has.
void lower_limit_ceiling(TrackedAgent& agent, const TrackedTask& task, const TaskTable& tasks,
                         const PodTable& pods, TimePoint now);

}  // namespace minion::scheduler
