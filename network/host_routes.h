// The host's side of the routed network: routes to the other nodes' pods, and iptables rules.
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

// Used while the other nodes are unknown. It keeps an earlier executor's rules, which do know them.
Task<Result<>> write_rules_unless_present(Loop& loop, Subnet own_range);

// Docker 28 drops what other hosts send to a container's address, unless the network has an option
// that earlier versions do not know and that cannot be added later. This does that option's work
// for a network that was made without it, and nothing for any other.
Task<Result<>> allow_direct_routing(Loop& loop, Subnet own_range);
Task<> withdraw_direct_routing(Loop& loop, Subnet old_range);

}  // namespace minion::network
