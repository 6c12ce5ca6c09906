// What each of our Nodes should look like, and the writes that make it so.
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

Json encode_new_node(const NodePlan& plan, WallTime now);

// Each is null when there is nothing to change.
Json encode_node_merge_patch(const NodePlan& plan);
Json encode_node_status_patch(const NodePlan& plan, WallTime now);

}  // namespace minion::scheduler
