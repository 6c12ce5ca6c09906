// Shares a batch of offers out among the pods in the queue.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

// The offers of one agent to one role, which are all that one ACCEPT may merge.
struct Bundle {
  std::vector<mesos::OfferId> offers;
  mesos::Resources resources;
};
using Bundles = std::map<std::pair<mesos::AgentId, std::string>, Bundle>;

// Removes the bundles that it uses.
void launch_what_fits(State& state, Bundles& bundles);

}  // namespace minion::scheduler
