// What keeps an executor's cgroup within the values that Mesos and the kernel can apply.
//
// Whenever a task starts or ends, Mesos writes the sums over all the executor's tasks to that
// cgroup. If one write fails, it destroys the executor with every pod on it.
#pragma once

#include <string_view>

#include "common/contract/resources.h"

namespace minion::contract {

// More than any host has, so a pod with higher limits loses nothing. No container may get a larger
// CPU quota: on cgroup v1 the kernel refuses a parent's quota that is below a child's.
constexpr CpuAndMemory kLargestTaskLimits{Millicpu(100'000'000), Bytes(std::int64_t{1} << 53)};

// Enough for a node's 110 pods, and for deleted pods whose tasks have yet to end.
constexpr std::int64_t kMostTasksOfAnExecutor = 1000;

// The kernel takes a quota of less than 2^44 µs, and a thousandth of a CPU is 100 µs.
static_assert(kLargestTaskLimits.cpu.count * 100 <
              (std::int64_t{1} << 44) / kMostTasksOfAnExecutor);
// The sum of the memory limits must not overflow Mesos's count of bytes.
static_assert(kLargestTaskLimits.memory.count < INT64_MAX / kMostTasksOfAnExecutor);

// On cgroup v2 Mesos sets cpu.weight to 100 for each CPU requested, and the kernel takes 10,000.
constexpr Millicpu kMostCpuRequestsOnV2{100'000};
// On a Node, from its minion: "v1" or "v2".
constexpr std::string_view kCgroupVersionLabel = "k8s.mesosphere.io/cgroupVersion";

// Docker refuses less, so a container with a lower limit gets this.
constexpr Bytes kLeastContainerMemory = mebibytes(6);

}  // namespace minion::contract
