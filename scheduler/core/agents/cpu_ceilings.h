// How much CPU the cgroup of an agent's executor can take. Mesos writes the sum of the tasks'
// requests to that cgroup, and destroys the executor if the kernel refuses it.
#pragma once

#include "scheduler/core/agents/tracked_agent.h"

namespace minion::scheduler {

// The most CPU that the executor and its tasks may request together. Nothing if the agent's own
// size is the only bound.
std::optional<Millicpu> cpu_request_ceiling(const TrackedAgent& agent);

}  // namespace minion::scheduler
