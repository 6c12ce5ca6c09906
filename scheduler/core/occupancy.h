// Who has each agent's resources, by the master's latest survey. Offers cannot tell: a full agent
// makes none, and none come while they are suppressed.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

struct Occupancy {
  Site* site = nullptr;
  std::vector<PodRecord*> tenants;  // The pods that have a task there.
  std::size_t tasks = 0;
  // False if a task is ending or has ended, and the survey may still count its resources.
  bool settled = true;

  mesos::Resources free() const;
};

using Occupancies = std::map<mesos::AgentId, Occupancy>;

Occupancies read_occupancies(State& state);

// Hands out an agent's allocated resources to its pods, as their specs and annotations suggest.
class Shares {
 public:
  Shares(const Settings& settings, const Site& site)
      : settings_(settings), site_(site), left_(site.allocated) {}

  mesos::Resources take(const Pod& pod);

 private:
  const Settings& settings_;
  const Site& site_;
  mesos::Resources left_;
};

}  // namespace minion::scheduler
