#include "executor/resources/port_plan.h"

#include <algorithm>

namespace minion::executor {
namespace {

using contract::Ports;

// Up to `most` of the ports for which an extension task is needed. Those that have one come first.
Ports needing_a_task(const Ports& ports, std::size_t most, const Ports& held,
                     const PortFacts& facts) {
  Ports chosen;
  for (const bool is_held : {true, false}) {
    for (const int port : ports) {
      if (chosen.size() < most && held.contains(port) == is_held &&
          (!facts.of_agent || facts.of_agent->contains(port)) &&
          !facts.of_executor.contains(port) && !facts.of_pod_tasks.contains(port)) {
        chosen.insert(port);
      }
    }
  }
  return chosen;
}

}  // namespace

PortPlan plan_ports(const PortFacts& facts) {
  Ports held;
  for (const contract::Extension& extension : facts.extensions) held.insert(extension.port);

  PortPlan plan;
  Ports wanted;
  if (!facts.leaving) {
    wanted = needing_a_task(facts.proxy.wanted, contract::kMostBorrowedNodePorts, held, facts);
    std::erase_if(wanted, [&](int port) {
      return facts.of_pods.contains(port) || facts.of_revision.contains(port);
    });
    std::ranges::set_intersection(wanted, held, std::inserter(plan.granted, plan.granted.end()));
    wanted.merge(needing_a_task(facts.of_revision, SIZE_MAX, held, facts));
    wanted.merge(needing_a_task(facts.of_pods, kMostPortsHeldForPods, held, facts));
  }
  std::ranges::set_difference(wanted, held, std::inserter(plan.missing, plan.missing.end()));

  if (!facts.all_pods_known && !facts.leaving) return plan;
  wanted.insert(facts.proxy.served.begin(), facts.proxy.served.end());
  for (const contract::Extension& extension : facts.extensions) {
    if (wanted.erase(extension.port) == 0) plan.surplus.push_back(extension);
  }
  return plan;
}

}  // namespace minion::executor
