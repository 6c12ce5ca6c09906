#include "accounting.h"

#include "common/contract/extension.h"

namespace minion::simulation {
namespace {

using contract::CpuAndMemory;

CpuAndMemory size_of(const mesos::Resources& resources) {
  const mesos::Amounts amounts = resources.total();
  return {amounts.cpu, amounts.memory};
}

// Mesos does not offer a rest that is too small in both.
CpuAndMemory offerable_on(const Master& master, const Host& host) {
  const Master::AgentView& view = master.agents().at(host.agent().id());
  const CpuAndMemory rest = shortfall(size_of(view.info.resources), size_of(view.allocated()));
  return rest.cpu < Millicpu(10) && rest.memory < mebibytes(32) ? CpuAndMemory() : rest;
}

}  // namespace

CpuAndMemory held_for(const Agent& agent, const kube::Uid& pod) {
  CpuAndMemory held;
  for (const auto& [id, task] : agent.tasks()) {
    const auto extension = contract::extension_of_task(id);
    if (is_over(task.latest)) continue;
    if (extension ? extension->owner == pod : contract::pod_of_task(id) == pod) {
      held = held + size_of(task.info.resources);
    }
  }
  return held;
}

Bytes left_by_finished_pods(const Host& host) {
  Bytes left;
  for (const auto& entry : host.engine.usage) {
    const auto is_its = [&](const auto& each) {
      return each.second.identity.pod_uid == entry.first;
    };
    if (held_for(host.agent(), entry.first) == CpuAndMemory() &&
        std::ranges::any_of(host.engine.containers(), is_its)) {
      left += entry.second.resident;
    }
  }
  return left;
}

bool lacks_room(const Master& master, const Host& host, const Pod& pod) {
  const CpuAndMemory most = held_for(host.agent(), pod.meta.uid) + offerable_on(master, host);
  return pod.status.find_condition(kube::kResizePending) != nullptr &&
         !most.covers(contract::task_size(pod.spec, {}));
}

std::optional<std::string> find_miscounted(const Master& master, const Host& host, const Pod& pod,
                                           bool had_damaged_records) {
  const CpuAndMemory held = held_for(host.agent(), pod.meta.uid);
  const CpuAndMemory free = offerable_on(master, host);
  const executor::ResourceUsage* usage = find_in(host.engine.usage, pod.meta.uid);
  const Bytes use = usage != nullptr ? usage->resident : Bytes();
  // The scheduler spends no task on less than 16 MiB.
  if (use > held.memory && free.memory >= mebibytes(16)) return "uses more than Mesos counts";
  if (lacks_room(master, host, pod)) return std::nullopt;

  const kube::ResourceList& wanted = pod.spec.containers.front().requests;
  const kube::ContainerStatus& status = pod.status.containers.front();
  if (!status.resources || status.resources->requests != wanted ||
      pod.status.find_condition(kube::kResizePending) != nullptr ||
      pod.status.find_condition(kube::kResizeInProgress) != nullptr) {
    return "has not been resized";
  }
  const Agent::HeldTask* task = find_in(host.agent().tasks(), task_named_by(pod));
  if (task == nullptr) return "has no task";
  const CpuAndMemory own = size_of(task->info.resources);
  const CpuAndMemory size = larger(own, contract::task_size(pod.spec, {}));
  if (had_damaged_records && !free.covers(shortfall(size, held))) return std::nullopt;
  if (!held.covers(size)) return "has more than Mesos holds for it";
  // A task that is still needed in part goes only once a smaller one can take its place.
  const bool needs_more = size != own || use > own.memory;
  if (needs_more && !free.covers(shortfall(larger(size, {{}, use + use}), own)))
    return std::nullopt;
  const Bytes most = use > size.memory ? use + use : size.memory;
  if (held.cpu > size.cpu || held.memory > most) return "holds more than it needs";
  return std::nullopt;
}

}  // namespace minion::simulation
