#include "scheduler/core/offers/offer_pool.h"

namespace minion::scheduler {
namespace {

constexpr Duration kLeastBetweenRevives = 250ms;
// While pods wait, REVIVE is repeated, since the master's 202 does not promise that it acted.
constexpr Duration kMostBetweenRevives = 2min;

}  // namespace

MergedOffers merge_offers(const std::vector<mesos::Offer>& offers) {
  MergedOffers all;
  for (const mesos::Offer& offer : offers) {
    MergedOffer& merged = all[{offer.agent, offer.role}];
    merged.ids.push_back(offer.id);
    merged.resources.add(offer.resources);
  }
  return all;
}

void OfferPool::add(const std::vector<mesos::Offer>& offers) {
  offers_.insert(offers_.end(), offers.begin(), offers.end());
}

void OfferPool::rescind(const mesos::OfferId& id) {
  std::erase_if(offers_, [&](const mesos::Offer& offer) { return offer.id == id; });
}

TimePoint OfferPool::revive_if_due() {
  const TimePoint now = context_.now();
  const bool urgent = suppressed_ || revive_requested_;
  const TimePoint due = revived_at_ + (urgent ? kLeastBetweenRevives : kMostBetweenRevives);
  if (now < due) return due;
  context_.call(mesos::call::Revive{});
  ++revives_sent_;
  suppressed_ = false;
  revive_requested_ = false;
  revived_at_ = now;
  return now + kMostBetweenRevives;
}

void OfferPool::suppress() {
  revive_requested_ = false;
  if (!std::exchange(suppressed_, true)) context_.call(mesos::call::Suppress{});
}

}  // namespace minion::scheduler
