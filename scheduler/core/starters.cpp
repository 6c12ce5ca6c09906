#include "scheduler/core/starters.h"

#include <algorithm>

#include "common/contract/bounds.h"
#include "scheduler/core/candidates.h"
#include "scheduler/core/load.h"
#include "scheduler/core/probation.h"
#include "scheduler/core/sites.h"

namespace minion::scheduler {
namespace {

constexpr Duration kHealthyMinion = 10min;

// An upgrade is over only when the new minion has shown that it works.
bool needs_starter(const State& state, const Site& site) {
  if (state.settings.run_on_all_agents && !site.executor) return true;
  return site.is_asked_to_upgrade() &&
         (!site.executor || site.working_executor != site.executor->id);
}

// Pods that fit only on cgroup v1, even if they have the executor to themselves.
std::vector<const Pod*> pods_that_need_v1(const State& state) {
  std::vector<const Pod*> pods;
  for (const auto& [uid, waiting] : state.queue) {
    if (waiting.demand && waiting.demand->size.requests.cpu + state.settings.executor.size.cpu >
                              contract::kMostCpuRequestsOnV2) {
      pods.push_back(state.pods.at(uid).pod.get());
    }
  }
  return pods;
}

// Only a minion can tell.
bool needs_cgroup_version(const State& state, const Site& site,
                          const std::vector<const Pod*>& pods) {
  if (pods.empty() || site.executor || !site.node || !cpu_ceiling(site) ||
      site.node->meta.labels.contains(contract::kCgroupVersionLabel)) {
    return false;
  }
  return std::any_of(pods.begin(), pods.end(), [&](const Pod* pod) {
    return state.queue.at(pod->meta.uid).demand->size.requests.cpu < site.node->allocatable.cpu &&
           pod->matches_node_affinity(*site.node);
  });
}

}  // namespace

void review_starters(State& state) {
  state.minions_wanted = 0;
  const std::vector<const Pod*> large_pods = pods_that_need_v1(state);
  for (auto& [id, site] : state.sites) {
    if (site.executor && site.executor_changed_at + kHealthyMinion < state.now) {
      site.starter_backoff.reset();
    }
    const bool due = site.next_starter_at <= state.now &&
                     (needs_starter(state, site) || needs_cgroup_version(state, site, large_pods));
    bool wanted =
        (due || needs_proof(state, site)) && !why_unavailable(state, site) && !site.in_maintenance;
    if (const Refusal refusal = wanted ? as_whole(state, site).refusal : std::nullopt) {
      wanted = false;
      site.next_starter_at = state.now + 1h;
      state.actions.emplace_back(
          action::Announce{"Node", site.node->meta, true, "MinionNotStarted", *refusal});
    }
    if (!std::exchange(site.wants_minion, wanted) && wanted) state.revive_wanted = true;
    if (wanted) ++state.minions_wanted;
  }
}

std::optional<mesos::Resources> take_for_starter(State& state, Site& site, mesos::Resources& free) {
  const mesos::Amounts least{kStarterCpu, mebibytes(1)};
  mesos::Resources taken = free.take(least, state.settings.framework_roles);
  if (taken.total() != least) return std::nullopt;
  site.next_starter_at = state.now + site.starter_backoff.next(state.random);
  return taken;
}

}  // namespace minion::scheduler
