#include "scheduler/core/maintenance.h"

#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "scheduler/core/queue.h"

namespace minion::scheduler {

void note_windows(State& state, const std::vector<mesos::MaintenanceWindow>& windows,
                  WallTime now) {
  std::set<std::pair<std::string, std::string>> due;
  for (const mesos::MaintenanceWindow& window : windows) {
    const bool over = window.duration && now - window.start >= *window.duration;
    if (over || window.start - now > state.settings.maintenance_lead_time) continue;
    due.emplace(to_lower(window.hostname), window.ip);
  }
  for (auto& [id, site] : state.sites) {
    const std::string host = to_lower(site.agent.hostname);
    const std::string& ip = site.agent.ip;
    const bool is_due =
        due.contains({host, ip}) || due.contains({host, ""}) || due.contains({"", ip});
    if (std::exchange(site.in_maintenance, is_due) == is_due) continue;
    rethink_queue(state);
    if (!site.node) continue;
    state.actions.emplace_back(action::Announce{
        "Node", site.node->meta, false, is_due ? "MesosMaintenance" : "MesosMaintenanceOver",
        is_due ? "a maintenance window is near, so the node is cordoned and its pods are evicted"
               : "the maintenance window is over or cancelled"});
  }
}

bool has_agents_to_empty(const State& state) {
  return std::any_of(state.sites.begin(), state.sites.end(), [](const auto& entry) {
    return entry.second.executor && entry.second.in_maintenance;
  });
}

void empty_agents(State& state, const Occupancies& occupancies, Allowance& allowance) {
  for (const auto& [id, occupancy] : occupancies) {
    const Site& site = *occupancy.site;
    if (!site.agent.connected || !site.in_maintenance) continue;
    evict_all_but_daemons(
        state, occupancy, allowance, "MesosMaintenance",
        fmt::format("evicted, because {} has a maintenance window", site.node_name));
  }
}

}  // namespace minion::scheduler
