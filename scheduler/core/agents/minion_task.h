// The minion task, which has no pod, is launched with each new executor and lasts as long as it.
//
// Mesos gives an executor's cgroup the sum of its tasks' limits. This task's are infinite, so the
// cgroup has no limit even while no pod has a task. A minion of an earlier release finishes the
// task at once, and gets no other.
#pragma once

#include "common/mesos/resources.h"

namespace minion::scheduler {

// It is part of --mesos-executor-cpus and --mesos-executor-mem. Mesos takes a limit only for a
// resource that the task has some of.
inline mesos::Amounts minion_task_size() {
  return {Millicpu(10), mebibytes(1)};
}

}  // namespace minion::scheduler
