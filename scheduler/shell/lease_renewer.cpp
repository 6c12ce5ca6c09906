#include "scheduler/shell/lease_renewer.h"

#include "common/kube/node_lease.h"

namespace minion::scheduler {
namespace {

// Enough for 5,000 Nodes while the API server answers within an eighth of a second.
constexpr std::size_t kMostRenewalsAtOnce = 32;
constexpr Duration kBetweenIdleNodeChecks = 1s;
// A refusal is reported as a problem for this long. The renewal has been retried by then.
constexpr Duration kLeaseRefusalLasts = 5s;

}  // namespace

LeaseRenewer::LeaseRenewer(kube::Client& client, const Core& core)
    : client_(client), core_(core), job_(client.loop(), run()) {}

Task<> LeaseRenewer::run() {
  for (TimePoint check_at;;) {
    const TimePoint now = Clock::now();
    if (now >= check_at) {
      schedule_.set_nodes(core_.idle_nodes(), now);
      check_at = now + kBetweenIdleNodeChecks;
      if (now >= refused_at_ + kLeaseRefusalLasts) warning_.clear();
    }
    while (renewals_.size() < kMostRenewalsAtOnce) {
      NodePointer node = schedule_.take_due(now);
      if (!node) break;
      const auto place = renewals_.emplace(renewals_.end());
      *place = Job(client_.loop(), renew(std::move(node), place));
    }
    const bool has_room = renewals_.size() < kMostRenewalsAtOnce;
    const Duration wait =
        (has_room ? std::min(check_at, schedule_.next()) : check_at) - Clock::now();
    co_await renewal_ended_.wait_at_most(client_.loop(), wait);
  }
}

Task<> LeaseRenewer::renew(NodePointer node, Renewals::iterator place) {
  const auto outcome = co_await kube::renew_node_lease(client_, node->meta);
  if (!outcome) schedule_.retry(*node, Clock::now());
  // A conflict means that a new minion has created the Lease first.
  if (!outcome && !kube::is_connection_failure(outcome.error()) &&
      !outcome.error().is(kube::Reason::kConflict)) {
    refused_at_ = Clock::now();
    // Only the first refusal is reported, or the log would get a line for each Node.
    if (!warning_.active()) {
      warning_.report(fmt::format("cannot renew the Lease of the Node {}: {}", node->meta.name,
                                  outcome.error().message));
    }
  }
  renewal_ended_.notify();
  renewals_.erase(place);
}

}  // namespace minion::scheduler
