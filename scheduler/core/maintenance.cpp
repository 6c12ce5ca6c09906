#include "scheduler/core/maintenance.h"

#include <algorithm>
#include <set>

#include "common/base/strings.h"
#include "scheduler/core/queue.h"

namespace minion::scheduler {
namespace {

constexpr Duration kBetweenShutdowns = 10s;

void evict_for_window(State& state, const Occupancy& occupancy, Allowance& allowance) {
  for (PodRecord* record : occupancy.tenants) {
    if (!record->pod->bound() || record->leaving() || record->pod->is_daemon()) continue;
    if (const auto allowed = allowance.take(*record); !allowed) {
      report_blocked_eviction(state, *record, allowed.error().message);
      continue;
    }
    evict(state, *record, "MesosMaintenance",
          fmt::format("evicted, because {} has a maintenance window", occupancy.site->node_name));
  }
}

// An agent goes on draining, and drops every launch, until its last executor has gone: even after
// the master has called it drained and an operator has reactivated it.
void retire_executor(State& state, const Occupancy& occupancy) {
  Site& site = *occupancy.site;
  const bool retiring = site.executor && (site.retiring || site.agent.draining);
  if (std::exchange(site.retiring, retiring) != retiring) rethink_queue(state);
  if (!retiring || occupancy.tasks > 0 || state.now < site.shut_down_at + kBetweenShutdowns) return;
  site.shut_down_at = state.now;
  state.call(mesos::call::Shutdown{site.executor->id, site.agent.id});
}

}  // namespace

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
    const Site& site = entry.second;
    return site.retiring || (site.executor && (site.in_maintenance || site.agent.draining));
  });
}

void empty_agents(State& state, const Occupancies& occupancies, Allowance& allowance) {
  for (const auto& [id, occupancy] : occupancies) {
    if (!occupancy.site->agent.connected) continue;
    if (occupancy.site->in_maintenance) evict_for_window(state, occupancy, allowance);
    retire_executor(state, occupancy);
  }
}

}  // namespace minion::scheduler
