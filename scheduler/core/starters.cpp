#include "scheduler/core/starters.h"

#include "scheduler/core/candidates.h"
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

}  // namespace

void review_starters(State& state) {
  state.minions_wanted = 0;
  for (auto& [id, site] : state.sites) {
    if (site.executor && site.executor_changed_at + kHealthyMinion < state.now) {
      site.starter_backoff.reset();
    }
    bool wanted = needs_starter(state, site) && !why_unavailable(state, site) &&
                  !site.in_maintenance && site.next_starter_at <= state.now;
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
  // Mesos refuses a task that has no resources at all.
  const mesos::Amounts least{Millicpu(10), mebibytes(1)};
  mesos::Resources taken = free.take(least, state.settings.framework_roles);
  if (taken.total() != least) return std::nullopt;
  site.next_starter_at = state.now + site.starter_backoff.next(state.random);
  return taken;
}

}  // namespace minion::scheduler
