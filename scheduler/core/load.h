// What our tasks add up to on each agent, and how much more its executor's cgroup can take.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

// Where CPU requests must be counted, the id ends in the task's own, such as "-1500m". That is all
// that reconciliation tells the next scheduler, and the pod may be resized or deleted by then.
mesos::TaskId new_task_id_on(State& state, const Site& site, const kube::Uid& pod, Millicpu cpu);

// Sets the task's agent, and counts it there.
void count_task(State& state, const mesos::TaskId& id, TaskRecord& task, mesos::AgentId agent);
void uncount_task(State& state, const TaskRecord& task);

Load load_of(const State& state, const Site& site);

// The most CPU that the executor and its tasks may request together, if the agent has more.
std::optional<Millicpu> cpu_ceiling(const Site& site);

// For a task that has ended with its executor, whose cgroup Mesos could not write, and is still
// counted. If the kernel refused the CPU quota, the agent gets a ceiling on limits for a while.
void lower_limit_ceiling(State& state, Site& site, const TaskRecord& task,
                         const mesos::TaskStatus& status);
bool has_limit_ceiling(const State& state, const Site& site);

}  // namespace minion::scheduler
