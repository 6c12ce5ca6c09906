// Moves pods that are no longer where they should be, one in each --rebalance-interval at most.
#pragma once

#include "scheduler/core/evictions.h"
#include "scheduler/core/occupancy.h"

namespace minion::scheduler {

bool is_time_to_rebalance(const State& state);
void rebalance(State& state, const Occupancies& occupancies, Allowance& allowance);

}  // namespace minion::scheduler
