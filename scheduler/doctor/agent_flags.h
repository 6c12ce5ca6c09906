// What an agent's version and flags mean for a minion. No I/O.
#pragma once

#include "common/base/findings.h"
#include "scheduler/options.h"

namespace minion::scheduler::doctor {

// The agent's answers. Those that were not needed are absent.
struct AgentAnswers {
  std::optional<Result<StringMap>> flags;
  std::optional<Result<bool>> authenticates_executors;
};

// No finding names the agent, so that agents with the same problem get the same one.
Findings examine_agent(const mesos::Agent& agent, const AgentAnswers& answers,
                       const Options& options);

}  // namespace minion::scheduler::doctor
