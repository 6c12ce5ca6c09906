// The offers that have come since the last decision, and the REVIVE and SUPPRESS calls that make
// Mesos send more or none. No offer is held beyond the decision that follows its arrival.
#pragma once

#include "scheduler/core/context.h"

namespace minion::scheduler {

// The offers of one agent to one role. One ACCEPT may merge no others.
struct MergedOffer {
  std::vector<mesos::OfferId> ids;
  mesos::Resources resources;
  std::vector<mesos::call::TaskInfo> tasks;  // For its ACCEPT.
};
using MergedOffers = std::map<std::pair<mesos::AgentId, std::string>, MergedOffer>;

MergedOffers merge_offers(const std::vector<mesos::Offer>& offers);

class OfferPool {
 public:
  explicit OfferPool(Context& context) : context_(context) {}

  void add(const std::vector<mesos::Offer>& offers);
  void rescind(const mesos::OfferId& id);
  std::vector<mesos::Offer> take_all() { return std::exchange(offers_, {}); }

  // The scheduler subscribes with its roles suppressed.
  void subscribed() { suppressed_ = true; }
  // Offers end with the subscription.
  void master_lost() { offers_.clear(); }

  bool is_suppressed() const { return suppressed_; }
  std::uint64_t revives_sent() const { return revives_sent_; }

  // Resources that were declined, perhaps for minutes, may be of use now.
  void request_revive() { revive_requested_ = true; }
  // Sends a REVIVE if one is due. Returns when the next one is.
  TimePoint revive_if_due();
  // Sends a SUPPRESS, unless offers are suppressed already.
  void suppress();

 private:
  Context& context_;
  std::vector<mesos::Offer> offers_;
  bool suppressed_ = true;
  bool revive_requested_ = false;
  std::uint64_t revives_sent_ = 0;
  TimePoint revived_at_ = TimePoint::min();
};

}  // namespace minion::scheduler
