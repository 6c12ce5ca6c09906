#include "scheduler/core/occupancy.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {

mesos::Resources Occupancy::free() const {
  mesos::Resources left = site->agent.resources;
  for (const mesos::Lot& lot : site->allocated.lots()) {
    left.take(lot.amounts,
              {lot.reserved_for.empty() ? std::string(mesos::kUnreserved) : lot.reserved_for});
  }
  return left;
}

Occupancies read_occupancies(State& state) {
  Occupancies all;
  for (auto& [id, site] : state.sites) {
    all[id] = {.site = &site, .settled = site.task_ended_at < state.surveyed_at};
  }
  for (const auto& [id, task] : state.tasks) {
    Occupancy* occupancy = find_in(all, task.agent);
    if (occupancy == nullptr) continue;
    ++occupancy->tasks;
    PodRecord* record = find_in(state.pods, task.pod);
    if (record != nullptr && record->task == id) {
      occupancy->tenants.push_back(record);
    } else {
      occupancy->settled = false;
    }
  }
  // So that each survey picks the same victims among equals.
  for (auto& [id, occupancy] : all) {
    std::sort(occupancy.tenants.begin(), occupancy.tenants.end(),
              [](auto* one, auto* other) { return one->pod->meta.uid < other->pod->meta.uid; });
  }
  return all;
}

mesos::Resources Shares::take(const Pod& pod) {
  // A pod whose annotations have been spoilt since its launch counts for nothing.
  const Demand demand = demand_of(pod, settings_).value_or(Demand());
  mesos::Amounts amounts = demand.amounts_on(site_.agent);
  for (const kube::ContainerPort& port : demand.ports) {
    const auto assigned = parse_integer(pod.meta.annotation(port_annotation(port))).value_or(0);
    if (assigned > 0 && assigned <= 65535) amounts.ports.add(static_cast<int>(assigned));
  }
  return left_.take(amounts, demand.roles);
}

}  // namespace minion::scheduler
