// Who has each agent's resources, by the last poll of the master. Offers cannot show this, because
// a full agent makes none, and none come while they are suppressed.
#pragma once

#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

struct AgentAllocation {
  TrackedAgent* agent = nullptr;
  const TaskTable* task_table = nullptr;
  std::vector<TrackedPod*> pods;  // Those that have a task there, in the order of their UIDs.
  std::size_t tasks = 0;          // Those of pods, and a minion task that has yet to start.
  // False if a task is ending or has just ended, so that the poll may still count its resources.
  bool settled = true;

  mesos::Resources free() const;
  // What the tasks of one of `pods` hold, whatever its spec says now.
  contract::CpuAndMemory held_by(const TrackedPod& tracked) const;
};

using Allocations = std::map<mesos::AgentId, AgentAllocation>;

// `polled_at` is when the last poll was requested.
Allocations read_allocations(AgentTable& agents, PodTable& pods, const TaskTable& tasks,
                             TimePoint polled_at);

// Works out each pod's share of an agent's allocated resources, which its end would free.
class PodShares {
 public:
  PodShares(const Settings& settings, const AgentAllocation& allocation)
      : settings_(settings), allocation_(allocation), left_(allocation.agent->allocated()) {}

  mesos::Resources take(const TrackedPod& tracked);

 private:
  const Settings& settings_;
  const AgentAllocation& allocation_;
  mesos::Resources left_;
};

}  // namespace minion::scheduler
