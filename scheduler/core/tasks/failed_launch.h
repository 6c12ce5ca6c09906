// A launch during which Mesos destroyed the executor because it could not write its cgroup.
//
// Tasks have infinite limits, so the kernel has no quota to refuse. What remains is an agent
// without task limits whose own cgroup allows less than it offers, and faults of the host. Mesos
// does not say which task was the cause, so every pod of the launch is treated alike.
#pragma once

#include "common/mesos/scheduler_api.h"
#include "scheduler/core/pods/tracked_pod.h"

namespace minion::scheduler {

// Whether the task ended because Mesos could not write its executor's cgroup.
bool is_failed_cgroup_update(const mesos::TaskStatus& status);

// Counts such a launch against the pod. A pod that has not run yet then waits for some minutes,
// which lets the pods that ran there return first, and parts it from the others of its launch.
void count_ended_minion(Context& context, TrackedPod& tracked);

// Why the pod is launched no more.
Refusal why_not_launched_again(const TrackedPod& tracked);

}  // namespace minion::scheduler
