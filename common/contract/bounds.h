// What keeps an executor's cgroup within the values that Mesos and the kernel can apply.
//
// Whenever a task starts or ends, Mesos writes the sums over all the executor's tasks to that
// cgroup. If one write fails, it destroys the executor with every pod on it.
#pragma once

#include <string_view>

#include "common/contract/resources.h"

namespace minion::contract {

// Enough for a node's 110 pods, their extension tasks, and deleted pods whose tasks have yet to
// end.
constexpr std::int64_t kMostTasksOfAnExecutor = 1000;

// On cgroup v2 Mesos sets cpu.weight to 100 for each CPU requested, and the kernel takes 10,000.
constexpr Millicpu kMostCpuRequestsOnV2{100'000};
// On a Node, from its minion: "v1" or "v2".
constexpr std::string_view kCgroupVersionLabel = "k8s.mesosphere.io/cgroupVersion";

// Docker refuses less, so a container with a lower limit gets this.
constexpr Bytes kLeastContainerMemory = mebibytes(6);

}  // namespace minion::contract
