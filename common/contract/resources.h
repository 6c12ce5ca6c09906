// What a pod costs under Mesos. The scheduler asks for exactly what the executor enforces.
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
  bool operator==(const CpuAndMemory&) const = default;
};

constexpr CpuAndMemory kDefaultContainerLimits{Millicpu(250), mebibytes(64)};

// What each pod gets on top of its containers, for its pod sandbox and its secret files.
constexpr Bytes kPodOverhead = mebibytes(4);

struct Resources {
  CpuAndMemory requests;
  CpuAndMemory limits;

  bool operator==(const Resources&) const = default;
};

// CPU and memory are defaulted separately. With neither request nor limit a container gets the
// default as both; with only a request it is limited to the larger of that and the default.
Resources container_resources(const kube::Container& container, CpuAndMemory defaults);

// The pod's peak, as Kubernetes sums init containers and sidecars, plus kPodOverhead; at least
// 0.01 CPU and 32 MiB; memory in whole MiB. Limits cover its memory volumes, and see bounds.h.
Resources pod_resources(const kube::PodSpec& pod, CpuAndMemory defaults);

// Its sizeLimit, but no more than the pod's containers may use.
Bytes memory_volume_size(const kube::PodSpec& pod, const kube::EmptyDirVolume& volume,
                         CpuAndMemory defaults);

}  // namespace minion::contract
