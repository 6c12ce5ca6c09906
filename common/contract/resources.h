// What a pod may use, and what it costs under Mesos. The scheduler and the executor both work that
// out here, so they agree.
#pragma once

#include <optional>

#include "common/kube/pod_spec.h"

namespace minion::contract {

struct CpuAndMemory {
  Millicpu cpu;
  Bytes memory;

  friend CpuAndMemory operator+(CpuAndMemory a, CpuAndMemory b) {
    return {a.cpu + b.cpu, a.memory + b.memory};
  }
  bool covers(CpuAndMemory other) const { return cpu >= other.cpu && memory >= other.memory; }
  bool operator==(const CpuAndMemory&) const = default;
};

CpuAndMemory larger(CpuAndMemory a, CpuAndMemory b);
CpuAndMemory smaller(CpuAndMemory a, CpuAndMemory b);
// How much `held` lacks of `wanted`. Neither amount is negative.
CpuAndMemory shortfall(CpuAndMemory wanted, CpuAndMemory held);

Json encode_size(CpuAndMemory size);
CpuAndMemory decode_size(JsonView json);

// An absent amount has no limit.
struct Limits {
  std::optional<Millicpu> cpu;
  std::optional<Bytes> memory;

  bool operator==(const Limits&) const = default;
};

// What stands in for the resources that a container does not name.
struct Defaults {
  CpuAndMemory requests{Millicpu(250), mebibytes(64)};
  Limits limits;
  // The agent has no task limits, so Mesos caps the executor at the sum of its tasks' resources.
  bool capped_by_tasks = false;

  // For such an agent. Every container then has a limit, and a task must hold its pod's limits.
  Defaults without_task_limits() const;
  bool operator==(const Defaults&) const = default;
};

// Without Mesos, nothing does.
constexpr Defaults kNoDefaults{.requests = {}};

// What each pod gets on top of its containers, for its pod sandbox and its secret files.
constexpr Bytes kPodOverhead = mebibytes(4);

struct Resources {
  CpuAndMemory requests;
  Limits limits;

  bool operator==(const Resources&) const = default;
};

// CPU and memory are defaulted separately. A container with no limit has its pod's, or else the
// larger of its request and the default limit if there is one. An ephemeral container has no
// request, and only its pod's limit.
Resources container_resources(const kube::PodSpec& pod, const kube::Container& container,
                              const Defaults& defaults);

// The pod's own resources, or else its containers' peak as Kubernetes sums init containers and
// sidecars, plus its overhead. It has a limit only if every container has one.
Resources pod_resources(const kube::PodSpec& pod, const Defaults& defaults);

// What Mesos must hold for the pod: its requests or, if capped by tasks, its limits and its memory
// volumes. This includes kPodOverhead, is at least 0.01 CPU and 32 MiB, and has whole MiB.
CpuAndMemory task_size(const kube::PodSpec& pod, const Defaults& defaults);

// The pod's peak requests of ephemeral storage and extended resources, with its overhead.
kube::ResourceList other_requests(const kube::PodSpec& pod);

// Its sizeLimit, but no more than the pod may use. Nothing if neither has a bound.
std::optional<Bytes> memory_volume_size(const kube::PodSpec& pod,
                                        const kube::EmptyDirVolume& volume,
                                        const Defaults& defaults);

}  // namespace minion::contract
