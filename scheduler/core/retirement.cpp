#include "scheduler/core/retirement.h"

#include <algorithm>

#include "scheduler/core/queue.h"
#include "scheduler/core/sites.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr Duration kBetweenShutdowns = 10s;

// Pods name all tasks but those that are about to be bound. Reconciliation shows these, and has no
// end marker, so a new scheduler gives it time.
constexpr Duration kTimeToLearnOfTasks = 10s;

bool may_be_idle(const State& state, const Site& site) {
  const Duration timeout = state.settings.idle_executor_timeout;
  const bool wanted_anyway = state.settings.run_on_all_agents && site.admitted;
  return timeout > 0s && !wanted_anyway && !site.is_asked_to_upgrade() &&
         std::max(site.busy_at, state.subscribed_at) + timeout <= state.now;
}

bool has_request(const Site& site) {
  return !site.request_met && (site.is_asked_to_end_if_idle() || site.is_asked_to_upgrade());
}

bool meets_request(const State& state, const Occupancy& occupancy) {
  const Site& site = *occupancy.site;
  if (site.executor_in_doubt) return false;
  if (site.is_asked_to_end_if_idle()) return !site.executor || occupancy.tasks > 0;
  if (!site.executor) return site.in_maintenance || site.agent.deactivated || !site.admitted;
  return !is_outdated(state, site) && site.working_executor == site.executor->id;
}

// A DaemonSet would only replace its pod, so that one stays to the end and goes with the executor.
std::size_t tasks_in_the_way(const State& state, const Occupancy& occupancy) {
  if (!is_being_upgraded(state, *occupancy.site)) return occupancy.tasks;
  const auto daemons =
      std::count_if(occupancy.tenants.begin(), occupancy.tenants.end(),
                    [](const PodRecord* record) { return record->pod->is_daemon(); });
  return occupancy.tasks - static_cast<std::size_t>(daemons);
}

// `roll` looks for bare pods first, but one may have been on its way then.
void evict_for_upgrade(State& state, const Occupancy& occupancy, Allowance& allowance) {
  const Site& site = *occupancy.site;
  if (site.node->meta.annotation(kRetireAnnotation) != kRetireByForce) {
    for (PodRecord* record : occupancy.tenants) {
      if (!record->pod->controller.empty() || record->leaving()) continue;
      return report_blocked_eviction(state, *record, "no controller would replace it");
    }
  }
  evict_all_but_daemons(state, occupancy, allowance, "MinionUpgrade",
                        fmt::format("evicted, because {} gets a new minion", site.node_name));
}

void review_executor(State& state, const Occupancy& occupancy, Allowance& allowance) {
  Site& site = *occupancy.site;
  if (has_request(site)) site.request_met = meets_request(state, occupancy);
  const bool upgrading = is_being_upgraded(state, site);
  if (upgrading) evict_for_upgrade(state, occupancy, allowance);
  // An agent goes on draining, and drops every launch, until its last executor has gone: even
  // after the master has called it drained and an operator has reactivated it.
  const bool was_closed = site.retiring || site.drained;
  site.drained = site.executor && (site.drained || site.agent.draining);
  site.retiring = site.executor && (site.drained || upgrading || may_be_idle(state, site) ||
                                    (has_request(site) && site.is_asked_to_end_if_idle()));
  if (site.retiring != was_closed) rethink_queue(state);

  if (!site.retiring || tasks_in_the_way(state, occupancy) > 0 ||
      state.now < site.shut_down_at + kBetweenShutdowns ||
      (!site.drained && state.now < state.subscribed_at + kTimeToLearnOfTasks)) {
    return;
  }
  site.shut_down_at = state.now;
  state.call(mesos::call::Shutdown{site.executor->id, site.agent.id});
  // No event answers for an executor that had ended already.
  state.actions.emplace_back(action::ListExecutors{});
}

}  // namespace

bool has_executors_to_retire(const State& state) {
  return std::any_of(state.sites.begin(), state.sites.end(), [&](const auto& entry) {
    const Site& site = entry.second;
    return site.retiring || site.drained || has_request(site) ||
           (site.executor && (site.agent.draining || may_be_idle(state, site)));
  });
}

void retire_executors(State& state, const Occupancies& occupancies, Allowance& allowance) {
  for (const auto& [id, occupancy] : occupancies) {
    Site& site = *occupancy.site;
    if (occupancy.tasks > 0 || !site.agent.connected) site.busy_at = state.now;
    if (site.agent.connected) review_executor(state, occupancy, allowance);
  }
}

}  // namespace minion::scheduler
