#include "scheduler/core/agents/maintenance.h"

#include <algorithm>
#include <set>

#include "common/base/strings.h"

namespace minion::scheduler {

void follow_maintenance_schedule(Context& context, AgentTable& agents,
                                 const std::vector<mesos::MaintenanceWindow>& windows,
                                 WallTime now) {
  std::set<std::pair<std::string, std::string>> due;
  for (const mesos::MaintenanceWindow& window : windows) {
    const bool over = window.duration && now - window.start >= *window.duration;
    if (over || window.start - now > context.settings().maintenance_lead_time) continue;
    due.emplace(to_lower(window.hostname), window.ip);
  }
  for (auto& [id, agent] : agents) {
    const std::string host = to_lower(agent.info().hostname);
    const std::string& ip = agent.info().ip;
    const bool is_due =
        due.contains({host, ip}) || due.contains({host, ""}) || due.contains({"", ip});
    if (agent.is_in_maintenance() == is_due) continue;
    agents.set_in_maintenance(agent, is_due);
    if (!agent.node()) continue;
    context.act(action::RecordEvent{
        "Node", agent.node()->meta, false, is_due ? "MesosMaintenance" : "MesosMaintenanceOver",
        is_due ? "a maintenance window is near, so the node is cordoned and its pods are evicted"
               : "the maintenance window is over or cancelled"});
  }
}

bool has_agents_to_empty(const AgentTable& agents) {
  return std::any_of(agents.begin(), agents.end(), [](const auto& entry) {
    return entry.second.executor() && entry.second.is_in_maintenance();
  });
}

void evict_for_maintenance(Context& context, const Allocations& allocations,
                           DisruptionsAllowed& disruptions) {
  for (const auto& [id, allocation] : allocations) {
    const TrackedAgent& agent = *allocation.agent;
    if (!agent.info().connected || !agent.is_in_maintenance()) continue;
    evict_all_but_daemons(
        context, allocation, disruptions, "MesosMaintenance",
        fmt::format("evicted, because {} has a maintenance window", agent.node_name()));
  }
}

}  // namespace minion::scheduler
