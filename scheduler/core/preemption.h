// Making room for a pod that fits nowhere, by evicting pods of a lower priority.
//
// Nothing is remembered but the nominated node. Each survey brings a new plan, in which pods that
// are already leaving cost nothing, so a plan that is under way wins again and evicts no more.
#pragma once

#include "scheduler/core/evictions.h"
#include "scheduler/core/occupancy.h"

namespace minion::scheduler {

bool has_pods_that_may_preempt(const State& state);
void preempt(State& state, const Occupancies& occupancies, Allowance& allowance);

}  // namespace minion::scheduler
