#include "executor/pods/qos.h"

#include <algorithm>

namespace minion::executor {
namespace {

constexpr int kGuaranteedOomScoreAdj = -997;
constexpr int kBestEffortOomScoreAdj = 1000;

// To Kubernetes an amount of zero is the same as none.
template <class Amount>
Amount or_zero(const std::optional<Amount>& amount) {
  return amount.value_or(Amount());
}

bool is_best_effort(const kube::Container& container) {
  const auto is_empty = [](const kube::ResourceList& list) {
    return or_zero(list.cpu).count == 0 && or_zero(list.memory).count == 0;
  };
  return is_empty(container.requests) && is_empty(container.limits);
}

bool is_guaranteed(const kube::Container& container) {
  const auto& requests = container.requests;
  const auto& limits = container.limits;
  return or_zero(limits.cpu).count > 0 && or_zero(limits.memory).count > 0 &&
         requests.cpu == limits.cpu && requests.memory == limits.memory;
}

// A sidecar must not go before the containers that it serves.
Bytes protected_memory(const kube::PodSpec& pod, const kube::Container& container) {
  const Bytes own = or_zero(container.requests.memory);
  if (container.role != kube::Container::Role::kSidecar) return own;
  std::optional<Bytes> least;
  for (const kube::Container& other : pod.containers) {
    const Bytes request = or_zero(other.requests.memory);
    if (other.role == kube::Container::Role::kMain)
      least = std::min(least.value_or(request), request);
  }
  return std::max(own, or_zero(least));
}

}  // namespace

int oom_score_adj(const kube::PodSpec& pod, const kube::Container& container, Bytes capacity) {
  const auto all = [&](auto holds) {
    return std::all_of(pod.containers.begin(), pod.containers.end(), holds);
  };
  if (pod.priority_class == "system-node-critical" || all(is_guaranteed)) {
    return kGuaranteedOomScoreAdj;
  }
  if (all(is_best_effort)) return kBestEffortOomScoreAdj;

  // A Burstable container stays strictly between the other classes, even a Guaranteed one that
  // fills the node.
  capacity = std::max(capacity, Bytes(1));
  const auto permille =
      std::min(protected_memory(pod, container), capacity).count * 1000 / capacity.count;
  return std::clamp(1000 - static_cast<int>(permille), 1000 + kGuaranteedOomScoreAdj,
                    kBestEffortOomScoreAdj - 1);
}

}  // namespace minion::executor
