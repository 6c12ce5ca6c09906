#include "scheduler/core/offers/decline_offers.h"

namespace minion::scheduler {
namespace {

// A filter hides only what was declined. Mesos offers an agent again as soon as more is free there.
constexpr Duration kLongRefusal = 5min;
constexpr Duration kShortRefusal = 1s;

}  // namespace

void decline_offers(Context& context, const MergedOffers& unused, const SchedulingQueue& queue) {
  // If a scan is pending, whatever made a pod refuse an offer may be undone before that scan. The
  // scan would then see no change and ask for no REVIVE, so the offer must come back by itself.
  mesos::call::Decline decline{{}, queue.has_stale_results() ? kShortRefusal : kLongRefusal};
  for (const auto& [key, offer] : unused) {
    decline.offers.insert(decline.offers.end(), offer.ids.begin(), offer.ids.end());
  }
  if (!decline.offers.empty()) context.call(std::move(decline));
}

}  // namespace minion::scheduler
