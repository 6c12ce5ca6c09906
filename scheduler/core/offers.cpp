#include "scheduler/core/offers.h"

#include "scheduler/core/packing.h"
#include "scheduler/core/probation.h"
#include "scheduler/core/sites.h"

namespace minion::scheduler {
namespace {

constexpr Duration kLeastBetweenRevives = 250ms;
// While pods wait. The master's 202 does not promise that it acted on the last one.
constexpr Duration kMostBetweenRevives = 2min;
// A filter hides only what was declined: an agent that frees more is offered again at once.
constexpr Duration kLongRefusal = 5min;
constexpr Duration kShortRefusal = 1s;

}  // namespace

void answer_offers(State& state) {
  Bundles bundles;
  for (const mesos::Offer& offer : std::exchange(state.offers, {})) {
    note_offer(state, offer);
    Bundle& bundle = bundles[{offer.agent, offer.role}];
    bundle.offers.push_back(offer.id);
    bundle.resources.add(offer.resources);
  }
  for (const auto& [key, bundle] : bundles) {
    if (Site* site = find_in(state.sites, key.first)) site->last_offered = bundle.resources;
  }
  if (!bundles.empty()) launch_what_fits(state, bundles);
  if (bundles.empty()) return;

  // What refuses an offer now may be undone before the queue is next tested, and leave no trace.
  const bool unsettled = !state.queue.empty() && (state.rethink_at != TimePoint::max() ||
                                                  state.queue_agenda.next() <= state.now);
  std::map<Duration, std::vector<mesos::OfferId>> declined;
  for (const auto& [key, bundle] : bundles) {
    const Site* site = find_in(state.sites, key.first);
    const bool briefly = unsettled || (site != nullptr && is_on_probation(state, *site));
    std::vector<mesos::OfferId>& ids = declined[briefly ? kShortRefusal : kLongRefusal];
    ids.insert(ids.end(), bundle.offers.begin(), bundle.offers.end());
  }
  for (auto& [time, ids] : declined) state.call(mesos::call::Decline{std::move(ids), time});
}

TimePoint regulate_offers(State& state) {
  if (state.minions_wanted == 0 && state.hopeful_pods == 0) {
    state.revive_wanted = false;
    if (!std::exchange(state.suppressed, true)) state.call(mesos::call::Suppress{});
    return TimePoint::max();
  }
  // A pod that has not had its first look may be more important than all that have.
  if (state.queue_agenda.next() == TimePoint::min()) return state.now;
  const bool urgent = state.suppressed || state.revive_wanted;
  const TimePoint due = state.revived_at + (urgent ? kLeastBetweenRevives : kMostBetweenRevives);
  if (state.now < due) return due;
  state.call(mesos::call::Revive{});
  ++state.revives;
  state.suppressed = false;
  state.revive_wanted = false;
  state.revived_at = state.now;
  return state.now + kMostBetweenRevives;
}

}  // namespace minion::scheduler
