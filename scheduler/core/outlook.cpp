#include "scheduler/core/outlook.h"

#include "scheduler/core/probation.h"
#include "scheduler/core/sites.h"

namespace minion::scheduler {
namespace {

// With more agents, one that suits a pod is enough to ask for offers. A change among the others
// shows once the pod is overdue. A pod that names its node is not told of the others at all.
constexpr std::size_t kMostAgentsAlwaysTested = 100;

}  // namespace

Outlook::Verdict Outlook::judge(const Pod& pod, const Waiting& waiting, const Placer& placer,
                                bool overdue) {
  if (const std::string* pinned = pod.pinned_node()) {
    Site* site = site_of_node(state_, *pinned);
    if (site == nullptr && pod.bound()) return {.reason = Tally().str()};
    if (site != nullptr) {
      Verdict verdict = test_agents(waiting, placer, overdue, site);
      const bool are_many = state_.sites.size() > kMostAgentsAlwaysTested;
      if (pod.bound() || verdict.reason.empty() || are_many) return verdict;
    }
  }
  if (!placer.is_impersonal() || !waiting.destination().empty()) {
    return test_agents(waiting, placer, overdue, nullptr);
  }
  const auto [known, added] = verdicts_.try_emplace({overdue, Likeness(pod, *waiting.demand)});
  if (added) known->second = test_agents(waiting, placer, overdue, nullptr);
  return known->second;
}

Outlook::Agent* Outlook::agent_at(std::size_t index) {
  if (index < agents_.size()) return &agents_[index];
  if (next_site_ == state_.sites.end()) return nullptr;
  ++tests_;
  return &agents_.emplace_back(Agent{as_whole(state_, (next_site_++)->second)});
}

Refusal Outlook::refuse(const Prospect& prospect, const Placer& placer) {
  ++tests_;
  return prospect.refusal ? prospect.refusal : placer.filter(prospect.candidate);
}

std::string Outlook::why_no_offer(Agent& agent, const Waiting& waiting, const Placer& placer) {
  if (!promised_) {
    promised_.emplace();
    for (const auto& [uid, each] : state_.queue) promised_->insert(each.destination());
  }
  Site& site = *agent.whole.site;
  if (site.node_name != waiting.destination() && promised_->contains(site.node_name)) {
    return "the room on the node is kept for another pod";
  }
  if (is_on_probation(state_, site))
    return "the scheduler is finding what ended the agent's minion";
  if (site.last_offered.lots().empty()) return "Mesos offers none of the agent's resources";
  if (!agent.offered) agent.offered = as_offered(state_, site, site.last_offered);
  return refuse(*agent.offered, placer)
      .value_or("Mesos has not offered the agent's resources again");
}

Outlook::Verdict Outlook::test_agents(const Waiting& waiting, const Placer& placer, bool overdue,
                                      Site* only) {
  Verdict verdict;
  Tally tally;
  const auto test = [&](Agent& agent) {
    if (const Refusal refusal = refuse(agent.whole, placer)) return tally.add(*refusal);
    const std::size_t id = std::hash<mesos::AgentId>()(agent.whole.site->agent.id);
    verdict.suitable = (verdict.suitable * 31 + id) | 1U;
    if (overdue) tally.add(why_no_offer(agent, waiting, placer));
  };
  if (only != nullptr) {
    Agent agent{as_whole(state_, *only)};
    test(agent);
  } else {
    const bool one_is_enough = !overdue && state_.sites.size() > kMostAgentsAlwaysTested;
    for (std::size_t index = 0; Agent* agent = agent_at(index); ++index) {
      test(*agent);
      if (one_is_enough && verdict.suitable != 0) break;
    }
  }
  if (verdict.suitable == 0 || overdue) verdict.reason = tally.str();
  return verdict;
}

}  // namespace minion::scheduler
