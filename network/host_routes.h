// The host's side of the routed network: routes to the other nodes' pods, and two iptables rules.
// They stay when the executor ends, as its pods may.
#pragma once

#include "common/base/task.h"
#include "network/route_plan.h"

namespace minion::network {

// Adds what is missing, and removes the other routes that have our mark. It replaces nobody else's
// route, and one failure stops nothing else.
Result<> write_routes(Routes wanted);

// Lets traffic in to this node's pods, and masquerades theirs unless it goes to one of `routes`.
Task<Result<>> write_rules(Loop& loop, Subnet own_range, Routes routes);

// For when the other nodes are not known, and the rules of an earlier executor are better.
Task<Result<>> write_rules_unless_present(Loop& loop, Subnet own_range);

}  // namespace minion::network
