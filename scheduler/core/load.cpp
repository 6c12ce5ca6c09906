#include "scheduler/core/load.h"

#include <algorithm>

#include "common/contract/bounds.h"

namespace minion::scheduler {
namespace {

bool has_more_cpu_than_v2_takes(const Site& site) {
  Millicpu cpu;
  for (const mesos::Lot& lot : site.agent.resources.lots()) cpu += lot.amounts.cpu;
  return cpu > contract::kMostCpuRequestsOnV2;
}

Millicpu cpu_of_task(const State& state, const mesos::TaskId& id, const TaskRecord& task) {
  if (contract::is_starter(id)) return kStarterCpu;
  const std::string_view last_part = std::string_view(id.str()).substr(id.str().rfind('.') + 1);
  if (const auto dash = last_part.find('-'); dash != std::string_view::npos) {
    if (const auto cpu = parse_quantity(last_part.substr(dash + 1))) return cpu->cpu();
  }
  const PodRecord* record = find_in(state.pods, task.pod);
  // Its pod is gone, so it is about to be killed. Until then it may have any size.
  if (record == nullptr) return contract::kMostCpuRequestsOnV2;
  return contract::pod_resources(record->pod->spec, state.settings.default_limits).requests.cpu;
}

}  // namespace

mesos::TaskId new_task_id_on(State& state, const Site& site, const kube::Uid& pod, Millicpu cpu) {
  mesos::TaskId id = contract::new_task_id(pod, state.random);
  if (!has_more_cpu_than_v2_takes(site)) return id;
  return mesos::TaskId(fmt::format("{}-{}m", id, cpu.count));
}

void count_task(State& state, const mesos::TaskId& id, TaskRecord& task, mesos::AgentId agent) {
  if (task.agent == agent) return;
  uncount_task(state, task);
  task.agent = std::move(agent);
  if (task.agent.empty()) return;
  // The id may come from a pod's annotation, and no value there may spoil the sum.
  task.cpu = std::clamp(cpu_of_task(state, id, task), Millicpu(), contract::kMostCpuRequestsOnV2);
  Load& load = state.loads[task.agent];
  ++load.tasks;
  load.cpu += task.cpu;
}

void uncount_task(State& state, const TaskRecord& task) {
  if (task.agent.empty()) return;
  Load& load = state.loads.at(task.agent);
  load.cpu -= task.cpu;
  if (--load.tasks == 0) state.loads.erase(task.agent);
}

Load load_of(const State& state, const Site& site) {
  const Load* load = find_in(state.loads, site.agent.id);
  return load != nullptr ? *load : Load();
}

std::optional<Millicpu> cpu_ceiling(const Site& site) {
  if (!has_more_cpu_than_v2_takes(site) ||
      (site.node && site.node->meta.label(contract::kCgroupVersionLabel) == "v1")) {
    return std::nullopt;
  }
  return contract::kMostCpuRequestsOnV2;
}

}  // namespace minion::scheduler
