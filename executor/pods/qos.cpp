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

QosClass class_of(const kube::ResourceList& requests, const kube::ResourceList& limits) {
  const auto is_empty = [](const kube::ResourceList& list) {
    return or_zero(list.cpu).count == 0 && or_zero(list.memory).count == 0;
  };
  if (is_empty(requests) && is_empty(limits)) return QosClass::kBestEffort;
  const bool guaranteed = or_zero(limits.cpu).count > 0 && or_zero(limits.memory).count > 0 &&
                          requests.cpu == limits.cpu && requests.memory == limits.memory;
  return guaranteed ? QosClass::kGuaranteed : QosClass::kBurstable;
}

// Each container's equal part of what the pod requests beyond its containers' requests.
Bytes share_of_pod_request(const kube::PodSpec& pod) {
  if (!pod.resources.requests.memory || pod.containers.empty()) return {};
  const auto of_containers = kube::peak<Bytes>(
      pod, [](const kube::Container& container) { return or_zero(container.requests.memory); });
  const Bytes rest = std::max(*pod.resources.requests.memory - of_containers, Bytes());
  return Bytes(rest.count / std::ssize(pod.containers));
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

QosClass qos_class(const kube::PodSpec& pod) {
  const QosClass own = class_of(pod.resources.requests, pod.resources.limits);
  if (own != QosClass::kBestEffort) return own;
  std::optional<QosClass> shared;
  for (const kube::Container& container : pod.containers) {
    const QosClass each = class_of(container.requests, container.limits);
    shared = shared.value_or(each) == each ? each : QosClass::kBurstable;
  }
  return shared.value_or(QosClass::kBestEffort);
}

int oom_score_adj(const kube::PodSpec& pod, const kube::Container& container, Bytes capacity) {
  const QosClass qos = qos_class(pod);
  if (pod.priority_class == "system-node-critical" || qos == QosClass::kGuaranteed) {
    return kGuaranteedOomScoreAdj;
  }
  if (qos == QosClass::kBestEffort) return kBestEffortOomScoreAdj;

  // A Burstable container stays strictly between the other classes, even a Guaranteed one that
  // fills the node.
  capacity = std::max(capacity, Bytes(1));
  const Bytes request = protected_memory(pod, container) + share_of_pod_request(pod);
  const auto permille = std::min(request, capacity).count * 1000 / capacity.count;
  return std::clamp(1000 - static_cast<int>(permille), 1000 + kGuaranteedOomScoreAdj,
                    kBestEffortOomScoreAdj - 1);
}

}  // namespace minion::executor
