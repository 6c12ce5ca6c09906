#include "scheduler/core/eviction/allocations.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// An executor ends a pod's extension tasks with the pod's own.
constexpr Duration kTimeForExtensionsToEnd = 30s;

}  // namespace

mesos::Resources AgentAllocation::free() const {
  mesos::Resources left = agent->info().resources;
  for (const mesos::ResourceGroup& group : agent->allocated().groups()) {
    left.take(group.amounts,
              {group.reserved_for.empty() ? std::string(mesos::kUnreserved) : group.reserved_for});
  }
  return left;
}

contract::CpuAndMemory AgentAllocation::held_by(const TrackedPod& tracked) const {
  return task_table->held_with_extensions(*task_table->find(tracked.task()));
}

Allocations read_allocations(AgentTable& agents, PodTable& pods, const TaskTable& tasks,
                             TimePoint polled_at) {
  Allocations all;
  for (auto& [id, agent] : agents) {
    all[id] = {.agent = &agent, .task_table = &tasks, .settled = agent.task_ended_at < polled_at};
  }
  for (const auto& [id, task] : tasks) {
    AgentAllocation* allocation = find_in(all, task.agent());
    if (allocation == nullptr) continue;
    if (const contract::Extension* extension = task.extension()) {
      const TrackedPod* owner = pods.find(extension->owner);
      const bool ending = !extension->owner.empty() && (owner == nullptr || !owner->has_task()) &&
                          polled_at < allocation->agent->task_ended_at + kTimeForExtensionsToEnd;
      if (ending) allocation->settled = false;
      continue;
    }
    if (task.kind() == TrackedTask::Kind::kMinion && task.stage != TrackedTask::Stage::kStaging) {
      continue;
    }
    ++allocation->tasks;
    TrackedPod* tracked = pods.find(task.pod());
    if (tracked != nullptr && tracked->task() == id) {
      allocation->pods.push_back(tracked);
    } else {
      allocation->settled = false;
    }
  }
  // A fixed order makes preemption pick the same victims among equals after each poll.
  for (auto& [id, allocation] : all) std::ranges::sort(allocation.pods, {}, &TrackedPod::uid);
  return all;
}

mesos::Resources PodShares::take(const TrackedPod& tracked) {
  const Pod& pod = *tracked.pod();
  // If the pod's annotations have become invalid since its launch, its share is taken to be zero.
  const Demand demand = demand_of(pod, settings_).value_or(Demand());
  mesos::Amounts amounts = demand.amounts_on(allocation_.agent->info());
  const contract::CpuAndMemory held = allocation_.held_by(tracked);
  amounts.cpu = held.cpu;
  amounts.memory = held.memory;
  if (const HostPortsPointer ports = tracked.host_ports()) {
    for (const kube::ContainerPort& port : *ports) amounts.ports.add(port.host_port);
  }
  return left_.take(amounts, demand.roles);
}

}  // namespace minion::scheduler
