// Agents that an operator is about to take down. nodes/node_plan.cpp cordons their Nodes.
//
// Before a maintenance window Mesos expects frameworks to leave, so the scheduler evicts the pods.
// In a drain Mesos kills the tasks itself, and the executor stops each pod with its grace period.
#pragma once

#include "scheduler/core/eviction/evict_pods.h"

namespace minion::scheduler {

// Marks the agents whose window is open, or is less than --maintenance-lead-time away.
void follow_maintenance_schedule(Context& context, AgentTable& agents,
                                 const std::vector<mesos::MaintenanceWindow>& windows,
                                 WallTime now);

bool has_agents_to_empty(const AgentTable& agents);
void evict_for_maintenance(Context& context, const Allocations& allocations,
                           DisruptionsAllowed& disruptions);

}  // namespace minion::scheduler
