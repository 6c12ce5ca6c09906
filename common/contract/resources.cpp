#include "common/contract/resources.h"

#include <algorithm>

#include "common/contract/bounds.h"

namespace minion::contract {
namespace {

constexpr CpuAndMemory kSmallestTask{Millicpu(10), mebibytes(32)};

template <class T>
void apply_default(std::optional<T> request, std::optional<T> limit, T fallback, T& final_request,
                   T& final_limit) {
  // Kubernetes reads a limit of zero as none, and nothing may be without one here.
  if (limit && limit->count <= 0) limit.reset();
  final_request = request.value_or(limit.value_or(fallback));
  final_limit = limit.value_or(std::max(final_request, fallback));
}

CpuAndMemory larger(CpuAndMemory a, CpuAndMemory b) {
  return {std::max(a.cpu, b.cpu), std::max(a.memory, b.memory)};
}

CpuAndMemory smaller(CpuAndMemory a, CpuAndMemory b) {
  return {std::min(a.cpu, b.cpu), std::min(a.memory, b.memory)};
}

CpuAndMemory containers_peak(const kube::PodSpec& pod, CpuAndMemory defaults,
                             CpuAndMemory Resources::*side) {
  CpuAndMemory staying;  // The sidecars so far, and in the end the main containers too.
  CpuAndMemory peak;
  for (const kube::Container& container : pod.containers) {
    Resources own = container_resources(container, defaults);
    own.limits.memory = std::max(own.limits.memory, kLeastContainerMemory);
    const CpuAndMemory together = staying + own.*side;
    peak = larger(peak, together);
    if (container.role != kube::Container::Role::kInit) staying = together;
  }
  return peak;
}

// The files of a memory volume outlive the container that wrote them, and are then charged to the
// executor's cgroup alone. A quarter is added for inodes.
Bytes memory_volumes_cost(const kube::PodSpec& pod, CpuAndMemory defaults) {
  Bytes total;
  for (const kube::Volume& volume : pod.volumes) {
    const auto* empty = std::get_if<kube::EmptyDirVolume>(&volume.source);
    if (empty == nullptr || !empty->in_memory) continue;
    const Bytes size = memory_volume_size(pod, *empty, defaults);
    total += size + Bytes(size.count / 4);
  }
  return total;
}

CpuAndMemory task_size(CpuAndMemory peak) {
  constexpr std::int64_t kMostMebibytes = INT64_MAX >> 20;
  peak.memory =
      mebibytes(std::min((peak.memory + kPodOverhead).mebibytes_rounded_up(), kMostMebibytes));
  return larger(peak, kSmallestTask);
}

}  // namespace

Resources container_resources(const kube::Container& container, CpuAndMemory defaults) {
  Resources result;
  apply_default(container.requests.cpu, container.limits.cpu, defaults.cpu, result.requests.cpu,
                result.limits.cpu);
  apply_default(container.requests.memory, container.limits.memory, defaults.memory,
                result.requests.memory, result.limits.memory);
  return result;
}

Resources pod_resources(const kube::PodSpec& pod, CpuAndMemory defaults) {
  CpuAndMemory limits = containers_peak(pod, defaults, &Resources::limits);
  limits.memory += memory_volumes_cost(pod, defaults);
  const CpuAndMemory requests = task_size(containers_peak(pod, defaults, &Resources::requests));
  // Mesos refuses a limit that is below its request.
  return {requests, larger(requests, smaller(task_size(limits), kLargestTaskLimits))};
}

Bytes memory_volume_size(const kube::PodSpec& pod, const kube::EmptyDirVolume& volume,
                         CpuAndMemory defaults) {
  const Bytes most = containers_peak(pod, defaults, &Resources::limits).memory;
  return std::min(volume.size_limit.value_or(most), most);
}

}  // namespace minion::contract
