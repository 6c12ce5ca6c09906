// The id of a pod's task ends in the task's CPU and memory, as in "-1500m-68Mi". Reconciliation
// tells the next scheduler only the id, and by then the pod may have been resized or deleted.
#pragma once

#include "common/contract/task.h"

namespace minion::scheduler {

mesos::TaskId new_sized_task_id(const kube::Uid& pod, contract::CpuAndMemory size, Random& random);

// An earlier release gave neither, or on a large agent only the CPU.
struct SizeInTaskId {
  std::optional<Millicpu> cpu;
  std::optional<Bytes> memory;
};
SizeInTaskId size_in_task_id(const mesos::TaskId& task);

}  // namespace minion::scheduler
