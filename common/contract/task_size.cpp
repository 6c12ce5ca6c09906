#include "common/contract/task_size.h"

#include "common/base/strings.h"

namespace minion::contract {

mesos::TaskId new_sized_task_id(const kube::Uid& pod, CpuAndMemory size, Random& random) {
  return mesos::TaskId(fmt::format("{}-{}m-{}Mi", new_task_id(pod, random), size.cpu.count,
                                   size.memory.mebibytes_rounded_up()));
}

SizeInTaskId size_in_task_id(const mesos::TaskId& task) {
  const std::string_view id = task.str();
  const std::vector<std::string> parts = split(id.substr(id.rfind('.') + 1), '-');
  SizeInTaskId size;
  if (const auto cpu = parse_quantity(parts.size() > 1 ? parts[1] : "")) size.cpu = cpu->cpu();
  if (const auto memory = parse_quantity(parts.size() > 2 ? parts[2] : "")) {
    size.memory = memory->bytes();
  }
  return size;
}

std::optional<kube::PodSpec> spec_before_pending_resize(const kube::Pod& pod) {
  if (pod.status.find_condition(kube::kResizePending) == nullptr) return std::nullopt;
  kube::PodSpec spec = pod.spec;
  for (kube::Container& container : spec.containers) {
    const kube::ContainerStatus* status = pod.status.find_container(container.name);
    if (status == nullptr || !status->resources) continue;
    container.requests = status->resources->requests;
    container.limits = status->resources->limits;
  }
  return spec;
}

}  // namespace minion::contract
