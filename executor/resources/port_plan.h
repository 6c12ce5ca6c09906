// Which ports the minion's extension tasks should hold, one each. No I/O.
#pragma once

#include "common/contract/node_ports.h"
#include "common/contract/port_ranges.h"
#include "executor/resources/holdings.h"

namespace minion::executor {

// So that pods' ports cannot use up the minion's extension tasks, which its memory needs too.
constexpr std::size_t kMostPortsHeldForPods = 16;

struct PortFacts {
  std::optional<contract::PortRanges> of_agent;  // Any other port is not Mesos's to give.
  mesos::PortSet of_executor;                    // What its ExecutorInfo holds.
  contract::Ports of_pod_tasks;                  // What those hold.
  Extensions extensions;

  contract::Ports of_revision;  // For the static pods that an upgrade brings, or has brought.
  // What pods use. A pod may share a port with another pod whose task holds it, and that task may
  // end first. A local static pod has no task at all.
  contract::Ports of_pods;
  contract::NodePortClaims proxy;

  bool all_pods_known = true;
  bool leaving = false;  // The executor is about to exit.
};

struct PortPlan {
  contract::Ports missing;  // To be asked for.
  Extensions surplus;
  contract::Ports granted;  // To the proxy.
};

PortPlan plan_ports(const PortFacts& facts);

}  // namespace minion::executor
