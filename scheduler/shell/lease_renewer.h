// Renews the Leases of the Nodes that run no minion.
#pragma once

#include <list>

#include "common/kube/client.h"
#include "scheduler/core/core.h"
#include "scheduler/core/nodes/lease_schedule.h"

namespace minion::scheduler {

class LeaseRenewer {
 public:
  // Give it a client of its own with no rate limit. The LeaseSchedule sets the rate.
  LeaseRenewer(kube::Client& client, const Core& core);

  const std::string& problem() const { return warning_.problem(); }

 private:
  using Renewals = std::list<Job>;

  Task<> run();
  Task<> renew(NodePointer node, Renewals::iterator place);

  kube::Client& client_;
  const Core& core_;
  LeaseSchedule schedule_{Clock::now(), WallClock::now()};
  log::ThrottledWarning warning_{"renewing the idle Nodes' Leases"};
  TimePoint refused_at_;
  Wakeup renewal_ended_;
  Renewals renewals_;
  Job job_;
};

}  // namespace minion::scheduler
