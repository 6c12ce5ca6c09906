#include "executor/resources/limits.h"

#include "common/base/strings.h"

namespace minion::executor {

ContainerLimits limits_of(const kube::PodSpec& pod, const kube::Container& container,
                          const contract::Defaults& defaults) {
  const auto limits = contract::container_resources(pod, container, defaults).limits;
  // A default request adds to the pod's weight. Within the pod, only what a container asks counts.
  return {container.requests.cpu.value_or(Millicpu()), limits.cpu, limits.memory};
}

ContainerLimits limits_of(const kube::PodSpec& pod, const contract::Defaults& defaults) {
  auto [requests, limits] = contract::pod_resources(pod, defaults);
  if (limits.memory) *limits.memory += contract::kPodOverhead;
  return {requests.cpu, limits.cpu, limits.memory};
}

std::string explain_default_limits(const kube::PodSpec& pod, const kube::Container& container,
                                   const contract::Defaults& defaults) {
  const ContainerLimits asked = limits_of(pod, container, contract::kNoDefaults);
  const ContainerLimits given = limits_of(pod, container, defaults);
  std::vector<std::string> caps;
  if (given.cpu && !asked.cpu) {
    caps.push_back(fmt::format("{} of CPU (--default-container-cpu-limit)", *given.cpu));
  }
  if (given.memory && !asked.memory) {
    caps.push_back(fmt::format("{} of memory (--default-container-mem-limit)", *given.memory));
  }
  if (caps.empty()) return "";
  return fmt::format(
      "Container {} is limited by default to {}{}; set resources.limits to change that",
      container.name, join(caps, " and "),
      defaults.capped_by_tasks ? ", since its Mesos agent is too old for task limits" : "");
}

}  // namespace minion::executor
