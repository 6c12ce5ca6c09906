// What each of our Nodes should look like.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

struct NodePlan {
  std::string name;
  NodePointer present;  // Null if it is to be made.
  bool remove = false;

  // Of these three, only what is ours.
  StringMap labels;
  StringMap annotations;
  std::vector<std::string> taints;  // Keys, all with the effect NoSchedule.
  std::optional<bool> cordon;       // Nothing leaves it as it is.

  NodeSize capacity;
  NodeSize allocatable;
  std::string ip;
  bool stand_in = false;  // The agent is well and runs no minion, so the scheduler keeps it Ready.
  bool unreachable = false;
};

std::vector<NodePlan> plan_nodes(const State& state);

// The Nodes on which no minion runs, whose Leases are therefore the scheduler's to renew.
std::vector<NodePointer> idle_nodes(const State& state);

}  // namespace minion::scheduler
