#include "scheduler/core/agents/driver_search.h"

namespace minion::scheduler {
namespace {

// In that time a driver has as a rule registered, and the pod needs no other agent.
constexpr Duration kBetweenDriverSearches = 10s;

}  // namespace

void DriverSearch::run(AgentTable& agents) {
  using Drivers = TrackedAgent::MinionLaunches::Drivers;
  std::vector<TrackedAgent*> unknown;
  for (auto& [id, agent] : agents) {
    Drivers& drivers = agent.minion_launches.drivers;
    if (agent.executor()) drivers = Drivers::kShown;
    if (drivers == Drivers::kUnknown && agent.node()) unknown.push_back(&agent);
  }
  if (unknown.empty() || context_.now() < next_run_) return;
  std::set<kube::Uid> controllers;  // Replicas need the same.
  for (const auto& [uid, queued] : queue_) {
    const Pod& pod = queued.pod();
    if (pod.bound() || queued.reason().empty() || queued.reservation() || !queued.demand())
      continue;
    const std::set<CsiUse> uses = cache_.cluster().storage->csi_uses_of(pod);
    if (uses.empty() || !controllers.insert(pod.controller.empty() ? uid : pod.controller).second)
      continue;
    next_run_ = context_.now() + kBetweenDriverSearches;
    for (TrackedAgent* agent : unknown) {
      if (!might_serve(*agent, queued, uses) || agents.why_unavailable(*agent)) continue;
      agent->minion_launches.drivers = Drivers::kAsked;
      return;
    }
  }
}

// A volume's node affinity is not tested, since it may name labels that only the driver sets.
bool DriverSearch::might_serve(const TrackedAgent& agent, const QueuedPod& queued,
                               const std::set<CsiUse>& uses) const {
  const Node& node = *agent.node();
  const auto is_missing = [&](const CsiUse& use) {
    return !cache_.cluster().storage->attach_limit(node.meta.name, use.driver);
  };
  const contract::CpuAndMemory& requests = queued.demand()->size.requests;
  return !node.cordoned && requests.cpu < node.allocatable.cpu &&
         requests.memory < node.allocatable.memory && queued.pod().matches_node_affinity(node) &&
         queued.pod().first_untolerated_taint(node) == nullptr &&
         std::ranges::any_of(uses, is_missing);
}

}  // namespace minion::scheduler
