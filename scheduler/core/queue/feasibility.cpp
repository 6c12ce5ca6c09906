#include "scheduler/core/queue/feasibility.h"

namespace minion::scheduler {
namespace {

// In a larger cluster the test stops at the first feasible agent, which is enough to ask for
// offers. The other agents are tested once the pod is overdue, and never for a pod that names its
// node.
constexpr std::size_t kMostAgentsAlwaysTested = 100;

}  // namespace

FeasibilityCheck::Verdict FeasibilityCheck::check(const QueuedPod& queued, const Placer& placer,
                                                  bool overdue) {
  const Pod& pod = queued.pod();
  if (const std::string* pinned = pod.pinned_node()) {
    const TrackedAgent* agent = agents_.find_by_node(*pinned);
    if (agent == nullptr && pod.bound()) return {.reason = RefusalCounts().str()};
    if (agent != nullptr) {
      Verdict verdict = test_agents(queued, placer, overdue, agent);
      const bool are_many = agents_.size() > kMostAgentsAlwaysTested;
      if (pod.bound() || verdict.reason.empty() || are_many) return verdict;
    }
  }
  if (!placer.is_impersonal() || !queued.destination().empty()) {
    return test_agents(queued, placer, overdue, nullptr);
  }
  const auto [known, added] = verdicts_.try_emplace({overdue, PodSignature(pod, *queued.demand())});
  if (added) known->second = test_agents(queued, placer, overdue, nullptr);
  return known->second;
}

FeasibilityCheck::CachedAgent* FeasibilityCheck::agent_at(std::size_t index) {
  if (index < cached_.size()) return &cached_[index];
  if (next_agent_ == agents_.end()) return nullptr;
  ++tests_;
  return &cached_.emplace_back(CachedAgent{candidates_.as_idle((next_agent_++)->second)});
}

Refusal FeasibilityCheck::filter(const CandidateAgent& agent, const Placer& placer) {
  ++tests_;
  return agent.filter(placer);
}

std::string FeasibilityCheck::why_no_offer(CachedAgent& cached, const QueuedPod& queued,
                                           const Placer& placer) {
  if (!destinations_) {
    destinations_.emplace();
    for (const auto& [uid, each] : queue_) destinations_->insert(each.destination());
  }
  const TrackedAgent& agent = *cached.idle.agent;
  if (agent.node_name() != queued.destination() && destinations_->contains(agent.node_name())) {
    return "the room on the node is kept for another pod";
  }
  if (agent.last_offered.groups().empty()) return "Mesos offers none of the agent's resources";
  if (!cached.offered) cached.offered = candidates_.as_offered(agent, agent.last_offered);
  return filter(*cached.offered, placer)
      .value_or("Mesos has not offered the agent's resources again");
}

FeasibilityCheck::Verdict FeasibilityCheck::test_agents(const QueuedPod& queued,
                                                        const Placer& placer, bool overdue,
                                                        const TrackedAgent* only) {
  Verdict verdict;
  RefusalCounts refusals;
  const auto test = [&](CachedAgent& cached) {
    if (const Refusal refusal = filter(cached.idle, placer)) return refusals.add(*refusal);
    const std::size_t id = std::hash<mesos::AgentId>()(cached.idle.agent->id());
    verdict.feasible_agents = (verdict.feasible_agents * 31 + id) | 1U;
    if (overdue) refusals.add(why_no_offer(cached, queued, placer));
  };
  if (only != nullptr) {
    CachedAgent cached{candidates_.as_idle(*only)};
    test(cached);
  } else {
    const bool one_is_enough = !overdue && agents_.size() > kMostAgentsAlwaysTested;
    for (std::size_t index = 0; CachedAgent* cached = agent_at(index); ++index) {
      test(*cached);
      if (one_is_enough && verdict.feasible_agents != 0) break;
    }
  }
  if (verdict.feasible_agents == 0 || overdue) verdict.reason = refusals.str();
  return verdict;
}

}  // namespace minion::scheduler
