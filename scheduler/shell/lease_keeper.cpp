#include "scheduler/shell/lease_keeper.h"

#include "common/kube/node_lease.h"

namespace minion::scheduler {
namespace {

// Enough for 5,000 Nodes while the API server answers within an eighth of a second.
constexpr std::size_t kMostRenewalsAtOnce = 32;
constexpr Duration kBetweenLooksForIdleNodes = 1s;
// A refused renewal has been tried again by then.
constexpr Duration kLeaseRefusalLasts = 5s;

}  // namespace

LeaseKeeper::LeaseKeeper(kube::Client& client, const Core& core)
    : client_(client), core_(core), job_(client.loop(), run()) {}

Task<> LeaseKeeper::run() {
  for (TimePoint look_at;;) {
    const TimePoint now = Clock::now();
    if (now >= look_at) {
      schedule_.keep(idle_nodes(core_.state()), now);
      look_at = now + kBetweenLooksForIdleNodes;
      if (now >= refused_at_ + kLeaseRefusalLasts) trouble_.clear();
    }
    while (renewals_.size() < kMostRenewalsAtOnce) {
      NodePointer node = schedule_.take_due(now);
      if (!node) break;
      const auto place = renewals_.emplace(renewals_.end());
      *place = Job(client_.loop(), renew(std::move(node), place));
    }
    const bool has_room = renewals_.size() < kMostRenewalsAtOnce;
    const Duration wait = (has_room ? std::min(look_at, schedule_.next()) : look_at) - Clock::now();
    co_await renewal_ended_.wait_at_most(client_.loop(), wait);
  }
}

Task<> LeaseKeeper::renew(NodePointer node, Renewals::iterator place) {
  const auto outcome = co_await kube::renew_node_lease(client_, node->meta);
  if (!outcome) schedule_.retry(*node, Clock::now());
  // A conflict is with a new minion, which has made the Lease first.
  if (!outcome && !kube::is_connection_failure(outcome.error()) &&
      !outcome.error().is(kube::Reason::kConflict)) {
    refused_at_ = Clock::now();
    // One Node's name stands for all, or the log would get a line for each.
    if (!trouble_.active()) {
      trouble_.report(fmt::format("cannot renew the Lease of the Node {}: {}", node->meta.name,
                                  outcome.error().message));
    }
  }
  renewal_ended_.notify();
  renewals_.erase(place);
}

}  // namespace minion::scheduler
