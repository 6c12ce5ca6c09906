#include "scheduler/core/retirement.h"

#include <algorithm>

#include "scheduler/core/queue.h"

namespace minion::scheduler {
namespace {

constexpr Duration kBetweenShutdowns = 10s;

// Reconciliation has no end marker, so a new scheduler gives it time to show every task.
constexpr Duration kTimeToLearnOfTasks = 30s;

bool may_be_idle(const State& state, const Site& site) {
  const Duration timeout = state.settings.idle_executor_timeout;
  const bool wanted_anyway = state.settings.run_on_all_agents && site.admitted;
  return timeout > 0s && !wanted_anyway && site.busy_at + timeout <= state.now &&
         state.subscribed_at + std::max(timeout, kTimeToLearnOfTasks) <= state.now;
}

}  // namespace

bool has_executors_to_retire(const State& state) {
  return std::any_of(state.sites.begin(), state.sites.end(), [&](const auto& entry) {
    const Site& site = entry.second;
    return site.retiring || (site.executor && (site.agent.draining || may_be_idle(state, site)));
  });
}

void retire_executors(State& state, const Occupancies& occupancies) {
  for (const auto& [id, occupancy] : occupancies) {
    Site& site = *occupancy.site;
    if (occupancy.tasks > 0 || !site.agent.connected) site.busy_at = state.now;
    if (!site.agent.connected) continue;
    // An agent goes on draining, and drops every launch, until its last executor has gone: even
    // after the master has called it drained and an operator has reactivated it.
    const bool retiring =
        site.executor && (site.retiring || site.agent.draining || may_be_idle(state, site));
    if (std::exchange(site.retiring, retiring) != retiring) rethink_queue(state);
    if (!retiring || occupancy.tasks > 0 || state.now < site.shut_down_at + kBetweenShutdowns)
      continue;
    site.shut_down_at = state.now;
    state.call(mesos::call::Shutdown{site.executor->id, site.agent.id});
  }
}

}  // namespace minion::scheduler
