// Agents as plugins are shown them.
#pragma once

#include "scheduler/core/state.h"
#include "scheduler/placement/placer.h"

namespace minion::scheduler {

// A candidate, or why the agent is none for any pod.
struct Prospect {
  Site* site = nullptr;
  Refusal refusal;
  Candidate candidate;
  mesos::Resources for_executor;  // Empty if one runs there.
};

Prospect as_whole(const State& state, Site& site);
Prospect as_offered(const State& state, Site& site, mesos::Resources resources);

Placer placer_for(const State& state, const Pod& pod, const Demand& demand);

}  // namespace minion::scheduler
