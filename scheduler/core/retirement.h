// Shutting down executors that have no task: those of drained agents, and those long idle.
//
// The scheduler decides this, and not the executor, because it alone can first stop launching
// there.
#pragma once

#include "scheduler/core/occupancy.h"

namespace minion::scheduler {

bool has_executors_to_retire(const State& state);
void retire_executors(State& state, const Occupancies& occupancies);

}  // namespace minion::scheduler
