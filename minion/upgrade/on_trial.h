// The side of the supervisor that is on trial; see upgrader.h for the other.
#pragma once

#include "minion/status/describe.h"
#include "minion/upgrade/trial.h"

namespace minion::upgrade {

// The verdict waits for a report, so these come more often than a child's heartbeats.
constexpr Duration kBetweenTrialReports = 100ms;

TrialReport describe_trial(const status::SupervisorSnapshot& snapshot, Arguments flags,
                           TimePoint now);

}  // namespace minion::upgrade
