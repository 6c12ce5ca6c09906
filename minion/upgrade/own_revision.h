// Works out, as `minion run` starts under Mesos, which revision it is.
#pragma once

#include "common/contract/handover.h"
#include "minion/run_options.h"

namespace minion::upgrade {

// The value of each of contract::kPodFlags.
StringMap pod_flags_of(const RunOptions& options);

// What this supervisor is to hand to its executor, from what it was handed or else from the
// ExecutorInfo. There is nothing if another framework has started it.
//
// It fails for a minion on trial whose flags do not suit the running pods. The scheduler checks
// that too, but it sees neither the agent's variables and --config file nor the program's defaults.
Result<std::optional<contract::Handover>> find_own_revision(const RunOptions& options,
                                                            const Arguments& arguments);

}  // namespace minion::upgrade
