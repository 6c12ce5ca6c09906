// The writes that make a Node what its plan says.
#pragma once

#include "scheduler/core/nodes/node_plan.h"

namespace minion::scheduler {

Json encode_new_node(const NodePlan& plan, WallTime now);

// Each is null when there is nothing to change.
Json encode_node_merge_patch(const NodePlan& plan);
Json encode_node_status_patch(const NodePlan& plan, WallTime now);

// The order of the writes. Thousands of Nodes may need to be created or labelled at once, and a
// change to where pods may go must not wait for those.
enum class Urgency { kSchedulability, kExistence, kDescription };

// Returns nothing if the Node is as planned.
std::optional<Urgency> urgency_of(const NodePlan& plan);

}  // namespace minion::scheduler
