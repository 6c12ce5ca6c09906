// The writes that make a Node what its plan says.
#pragma once

#include "scheduler/core/node_plan.h"

namespace minion::scheduler {

Json encode_new_node(const NodePlan& plan, WallTime now);

// Each is null when there is nothing to change.
Json encode_node_merge_patch(const NodePlan& plan);
Json encode_node_status_patch(const NodePlan& plan, WallTime now);

}  // namespace minion::scheduler
