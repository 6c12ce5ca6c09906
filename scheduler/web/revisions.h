// What the minions run and how their upgrades stand, for the page and the metrics. No I/O.
#pragma once

#include "common/base/metrics.h"
#include "scheduler/core/core.h"

namespace minion::scheduler {

// Empty if there is no minion, or if it has not said.
std::string version_on(const TrackedAgent& agent);
// Null unless the agent is outdated.
Json encode_upgrade_on(const Core& core, const TrackedAgent& agent);
// "upgrading", "failed" or nothing, for the filter.
std::string_view upgrade_state_of(const Core& core, const TrackedAgent& agent);
// Of the first few agents that have such a state, wherever they are in the list of all.
Json encode_upgrades(const Core& core);

Json encode_upgrade_totals(const Core& core);
void add_revisions(const Core& core, Metrics& metrics);

}  // namespace minion::scheduler
