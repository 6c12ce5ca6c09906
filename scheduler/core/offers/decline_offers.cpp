#include "scheduler/core/offers/decline_offers.h"

namespace minion::scheduler {
namespace {

// A filter hides only what was declined. Mesos offers an agent again as soon as more is free there.
constexpr Duration kLongRefusal = 5min;
constexpr Duration kShortRefusal = 1s;

}  // namespace

void decline_offers(Context& context, const MergedOffers& unused, const AgentTable& agents,
                    const SchedulingQueue& queue, const FailedLaunchTracker& failed_launches) {
  // If a scan is pending, whatever made a pod refuse an offer may be undone before that scan. The
  // scan would then see no change and ask for no REVIVE, so the offer must come back by itself.
  const bool scan_pending = queue.has_stale_results();
  std::map<Duration, std::vector<mesos::OfferId>> declined;
  for (const auto& [key, offer] : unused) {
    const TrackedAgent* agent = agents.find(key.first);
    const bool briefly =
        scan_pending || (agent != nullptr && failed_launches.is_kept_empty(*agent));
    std::vector<mesos::OfferId>& ids = declined[briefly ? kShortRefusal : kLongRefusal];
    ids.insert(ids.end(), offer.ids.begin(), offer.ids.end());
  }
  for (auto& [time, ids] : declined) context.call(mesos::call::Decline{std::move(ids), time});
}

}  // namespace minion::scheduler
