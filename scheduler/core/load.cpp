#include "scheduler/core/load.h"

#include <algorithm>

#include "common/contract/bounds.h"

namespace minion::scheduler {
namespace {

// The first may come of a passing fault. Each time that one runs out may cost another minion.
constexpr Duration kFirstLimitCeiling = 1h;
constexpr Duration kLaterLimitCeiling = 24h;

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
  if (const PodRecord* record = find_in(state.pods, task.pod)) {
    task.cpu_limit =
        contract::pod_resources(record->pod->spec, state.settings.default_limits).limits.cpu;
  }
  Load& load = state.loads[task.agent];
  ++load.tasks;
  load.cpu += task.cpu;
  load.cpu_limit += task.cpu_limit;
}

void uncount_task(State& state, const TaskRecord& task) {
  if (task.agent.empty()) return;
  Load& load = state.loads.at(task.agent);
  load.cpu -= task.cpu;
  load.cpu_limit -= task.cpu_limit;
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

// The quota lies between a sum that worked and the one that failed. Each failure halves that gap.
void lower_limit_ceiling(State& state, Site& site, const TaskRecord& task,
                         const mesos::TaskStatus& status) {
  std::optional<LimitCeiling>& ceiling = site.limit_ceiling;
  if (status.message.find("cfs_quota") == std::string::npos) return;
  // The tasks of one executor end together, and only the first finds them all counted.
  if (ceiling && task.since <= ceiling->set_at) return;
  Millicpu started;
  Millicpu returning;
  for (const auto& [id, each] : state.tasks) {
    if (each.agent != site.agent.id) continue;
    const PodRecord* record = find_in(state.pods, each.pod);
    if (each.stage != TaskRecord::Stage::kStaging) {
      started += each.cpu_limit;
    } else if (record != nullptr && record->pod->has_run()) {
      returning += each.cpu_limit;
    }
  }
  const Millicpu failed = load_of(state, site).cpu_limit;
  if (started == failed) return;
  const bool holds = has_limit_ceiling(state, site);
  Millicpu proven = started;
  for (const Millicpu sum : {started + returning, holds ? ceiling->proven : Millicpu()}) {
    if (sum < failed) proven = std::max(proven, sum);
  }
  const Millicpu halfway((proven + failed).count / 2);
  if (holds) {
    ceiling = {std::clamp(ceiling->most, proven, halfway), proven, state.now,
               std::max(ceiling->until, state.now + kFirstLimitCeiling)};
  } else {
    ceiling = {halfway, proven, state.now,
               state.now + (ceiling ? kLaterLimitCeiling : kFirstLimitCeiling)};
  }
}

bool has_limit_ceiling(const State& state, const Site& site) {
  return site.limit_ceiling && state.now < site.limit_ceiling->until;
}

}  // namespace minion::scheduler
