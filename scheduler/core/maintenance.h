// Agents that an operator is about to take down. Their Nodes are cordoned; see node_plan.cpp.
//
// Before a maintenance window it is for frameworks to leave, so the pods are evicted. In a drain
// Mesos kills the tasks itself, and the executor stops each pod with its grace period.
#pragma once

#include "scheduler/core/evictions.h"

namespace minion::scheduler {

void note_windows(State& state, const std::vector<mesos::MaintenanceWindow>& windows, WallTime now);

bool has_agents_to_empty(const State& state);
void empty_agents(State& state, const Occupancies& occupancies, Allowance& allowance);

}  // namespace minion::scheduler
