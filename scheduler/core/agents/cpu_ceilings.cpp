#include "scheduler/core/agents/cpu_ceilings.h"

#include <algorithm>

#include "common/contract/bounds.h"
#include "common/contract/names.h"

namespace minion::scheduler {
namespace {

// The first ceiling is short, because the fault may be temporary. Later ones are long, because each
// that expires may cost another minion.
constexpr Duration kFirstLimitCeiling = 1h;
constexpr Duration kLaterLimitCeiling = 24h;

bool has_more_cpu_than_v2_takes(const TrackedAgent& agent) {
  Millicpu cpu;
  for (const mesos::ResourceGroup& group : agent.info().resources.groups())
    cpu += group.amounts.cpu;
  return cpu > contract::kMostCpuRequestsOnV2;
}

}  // namespace

std::optional<Millicpu> cpu_request_ceiling(const TrackedAgent& agent) {
  if (!has_more_cpu_than_v2_takes(agent) ||
      (agent.node() && agent.node()->meta.label(contract::kCgroupVersionLabel) == "v1")) {
    return std::nullopt;
  }
  return contract::kMostCpuRequestsOnV2;
}

mesos::TaskId new_task_id_on(const TrackedAgent& agent, const kube::Uid& pod, Millicpu cpu,
                             Random& random) {
  mesos::TaskId id = contract::new_task_id(pod, random);
  if (!has_more_cpu_than_v2_takes(agent)) return id;
  return mesos::TaskId(fmt::format("{}-{}m", id, cpu.count));
}

// The agent's quota lies between a sum that worked and the one that failed. Each failure halves
// that gap.
void lower_limit_ceiling(TrackedAgent& agent, const TrackedTask& task, const TaskTable& tasks,
                         const PodTable& pods, TimePoint now) {
  std::optional<LimitCeiling>& ceiling = agent.limit_ceiling;
  // The tasks of one executor end together, and only the first finds them all still in the table.
  if (ceiling && task.since() <= ceiling->set_at) return;
  Millicpu started;
  Millicpu returning;  // Pods that ran there before, and were being launched again.
  for (const auto& [id, each] : tasks) {
    if (each.agent() != agent.id()) continue;
    const TrackedPod* tracked = pods.find(each.pod());
    if (each.stage != TrackedTask::Stage::kStaging) {
      started += each.cpu_limit();
    } else if (tracked != nullptr && tracked->pod()->has_run()) {
      returning += each.cpu_limit();
    }
  }
  const Millicpu failed = tasks.totals_on(agent.id()).cpu_limit;
  if (started == failed) return;
  const bool in_force = agent.has_limit_ceiling(now);
  Millicpu proven = started;
  for (const Millicpu sum : {started + returning, in_force ? ceiling->proven : Millicpu()}) {
    if (sum < failed) proven = std::max(proven, sum);
  }
  const Millicpu halfway((proven + failed).count / 2);
  if (in_force) {
    ceiling = {std::clamp(ceiling->most, proven, halfway), proven, now,
               std::max(ceiling->until, now + kFirstLimitCeiling)};
  } else {
    ceiling = {halfway, proven, now, now + (ceiling ? kLaterLimitCeiling : kFirstLimitCeiling)};
  }
}

}  // namespace minion::scheduler
