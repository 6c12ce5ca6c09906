// Pods that were being launched when Mesos destroyed an executor whose cgroup it could not update.
// Mesos does not say which task was to blame, so the scheduler finds out where that harms nobody:
//
// 1. Each pod of the launch becomes a suspect, which may go to no other agent.
// 2. The agent has just lost all its tasks. It is kept so, and the largest suspect is launched
//    there alone.
// 3. If that task starts, all the agent's suspects are cleared. If it fails in the same way, the
//    pod is barred with those of its size, and the next largest has its turn.
// 4. If no suspect is left and no task has started, a starter is launched. Should even that fail,
//    the fault is the agent's, and the barred pods are cleared.
//
// Where only the sum of the CPU limits is at fault, the ceiling of load.h keeps it from recurring.
//
// A suspect that cannot be tried is cleared in the end. An annotation on the pod tells the next
// scheduler of all this. The pod's owner can forge that, so it holds up no agent that has tasks.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

// Whether the task ended because Mesos could not write its executor's cgroup.
bool is_failed_cgroup_update(const mesos::TaskStatus& status);

// For such an update, once its task has been forgotten. Tells whether the acknowledgement is held
// back until the pod has the annotation, so that Mesos tells a scheduler that dies meanwhile again.
bool suspect_pod_of(State& state, const mesos::TaskStatus& status);

// Whether the task is a suspect's, and must go again so that the pods that ran there can return.
bool crowds_out_earlier_pods(const State& state, const Site& site, const TaskRecord& task);
// The task has started on the agent.
void note_working_agent(State& state, Site& site, const TaskRecord& task);
// A starter's cgroup could not be written.
void note_broken_agent(State& state, Site& site);

// `before` is null for a pod that is new to this scheduler.
void follow_failed_launch(State& state, PodRecord& record, const PodPointer& before);
void review_failed_launch(State& state, PodRecord& record);
// The pod has been deleted.
void forget_failed_launch(State& state, const PodRecord& record);

// Why the pod may be launched nowhere.
Refusal why_barred(const State& state, const PodRecord& record);
std::string describe_failed_launch(const State& state, const FailedLaunch& launch);

// Whether the suspect is to be launched now on that agent.
bool is_next_suspect(const State& state, const Site& site, const kube::Uid& pod);
// Whether the agent takes no other pod for now; and whether that is only for want of a starter.
bool is_on_probation(const State& state, const Site& site);
bool needs_proof(const State& state, const Site& site);

}  // namespace minion::scheduler
