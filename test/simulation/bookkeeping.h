// The scheduler's core keeps lists and counts up to date, in place of working them out each time.
#pragma once

#include "scheduler/core/state.h"

namespace minion::simulation {

// Names the first that differs from what the rest of the state implies, or gives nullptr.
const char* find_stale_books(const scheduler::State& state);

}  // namespace minion::simulation
