#include "scheduler/core/agents/cpu_ceilings.h"

#include "common/contract/bounds.h"

namespace minion::scheduler {

std::optional<Millicpu> cpu_request_ceiling(const TrackedAgent& agent) {
  Millicpu cpu;
  for (const mesos::ResourceGroup& group : agent.info().resources.groups()) {
    cpu += group.amounts.cpu;
  }
  if (cpu <= contract::kMostCpuRequestsOnV2 ||
      (agent.node() && agent.node()->meta.label(contract::kCgroupVersionLabel) == "v1")) {
    return std::nullopt;
  }
  return contract::kMostCpuRequestsOnV2;
}

}  // namespace minion::scheduler
