// The size of a pod's task, once the pod may have been resized.
//
// The id of a pod's task ends in the task's CPU and memory, as in "-1500m-68Mi". Reconciliation
// tells the next scheduler only the id, and by then the pod may have been resized or deleted.
#pragma once

#include "common/contract/task.h"
#include "common/kube/pod.h"

namespace minion::contract {

mesos::TaskId new_sized_task_id(const kube::Uid& pod, CpuAndMemory size, Random& random);

// An earlier release gave neither, or on a large agent only the CPU.
struct SizeInTaskId {
  std::optional<Millicpu> cpu;
  std::optional<Bytes> memory;
};
SizeInTaskId size_in_task_id(const mesos::TaskId& task);

// If a resize of the pod is pending, the spec with the resources that its status shows. A pod that
// has lost its task gets a new one of that size, so a resize that has no room cannot strand it.
std::optional<kube::PodSpec> spec_before_pending_resize(const kube::Pod& pod);

}  // namespace minion::contract
