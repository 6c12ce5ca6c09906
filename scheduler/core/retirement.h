// Shutting executors down: those of drained agents, those long idle, and those that an operator
// names in a Node's kRetireAnnotation.
//
// The scheduler decides this, and not the executor, because it alone can first stop launching
// there. An upgrade goes through these steps, and a new scheduler picks up at any of them:
//   no more launches -> evictions -> SHUTDOWN -> the new minion works -> the annotation goes
#pragma once

#include "scheduler/core/evictions.h"

namespace minion::scheduler {

bool has_executors_to_retire(const State& state);
void retire_executors(State& state, const Occupancies& occupancies, Allowance& allowance);

}  // namespace minion::scheduler
