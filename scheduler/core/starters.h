// Minions for --run-on-all-agents, and for nodes that are being upgraded. Mesos starts an executor
// only for a task, so the agent is sent one that has no pod. The minion finishes it as soon as it
// is fit, and stays.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

// Sets each site's `wants_minion`.
void review_starters(State& state);

// What the task takes out of `free`, or nothing if that is too little.
std::optional<mesos::Resources> take_for_starter(State& state, Site& site, mesos::Resources& free);

}  // namespace minion::scheduler
