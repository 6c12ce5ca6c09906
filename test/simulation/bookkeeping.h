// The scheduler's core updates its indexes and counts as things change. This recomputes them.
#pragma once

#include "scheduler/core/core.h"

namespace minion::simulation {

// Names the first index that differs from what the pods, tasks and agents imply, or returns
// nullptr.
const char* find_stale_index(const scheduler::Core& core);

}  // namespace minion::simulation
