// What the minions report of their networks, for the scheduler's health.
#pragma once

#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

// One sentence for each of the two conditions that is false somewhere, however many Nodes have it.
std::vector<std::string> find_node_network_problems(const AgentTable& agents);

}  // namespace minion::scheduler
