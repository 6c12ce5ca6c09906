#include "common/contract/resources.h"

#include <algorithm>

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

CpuAndMemory pod_total(const kube::PodSpec& pod, CpuAndMemory defaults,
                       CpuAndMemory Resources::*side) {
  CpuAndMemory staying;  // The sidecars so far, and in the end the main containers too.
  CpuAndMemory peak;
  for (const kube::Container& container : pod.containers) {
    const CpuAndMemory together = staying + container_resources(container, defaults).*side;
    peak = larger(peak, together);
    if (container.role != kube::Container::Role::kInit) staying = together;
  }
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
  return {pod_total(pod, defaults, &Resources::requests),
          pod_total(pod, defaults, &Resources::limits)};
}

}  // namespace minion::contract
