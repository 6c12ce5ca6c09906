// Tests waiting pods against the agents, which takes no offer. An agent is feasible for a pod if
// the pod would fit there were the agent idle.
//
// One FeasibilityCheck lasts for one decision, in which pods with the same PodSignature share one
// result.
#pragma once

#include <deque>

#include "scheduler/core/agents/candidates.h"
#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

class FeasibilityCheck {
 public:
  struct Verdict {
    std::size_t feasible_agents = 0;  // A hash of their ids, or zero for none.
    std::string reason;               // Set if there is none, or if the pod is overdue.
  };

  FeasibilityCheck(const AgentTable& agents, const SchedulingQueue& queue,
                   const CandidateBuilder& candidates)
      : agents_(agents), queue_(queue), candidates_(candidates), next_agent_(agents.begin()) {}

  // A pod is overdue once it has passed its offer_deadline(). Its reason then also says what each
  // feasible agent's last offer lacked.
  Verdict check(const QueuedPod& queued, const Placer& placer, bool overdue);

  // How many times it has tested a pod against an agent.
  std::int64_t tests() const { return tests_; }

 private:
  struct CachedAgent {
    CandidateAgent idle;
    std::optional<CandidateAgent> offered;
  };

  CachedAgent* agent_at(std::size_t index);
  Refusal filter(const CandidateAgent& agent, const Placer& placer);
  std::string why_no_offer(CachedAgent& cached, const QueuedPod& queued, const Placer& placer);
  // If `only` is not null, no other agent is tested.
  Verdict test_agents(const QueuedPod& queued, const Placer& placer, bool overdue,
                      const TrackedAgent* only);

  const AgentTable& agents_;
  const SchedulingQueue& queue_;
  const CandidateBuilder& candidates_;

  std::deque<CachedAgent> cached_;  // The agents up to `next_agent_`, built as pods need them.
  decltype(std::declval<const AgentTable&>().begin()) next_agent_;
  std::optional<std::set<std::string>> destinations_;  // Of all the pods in the queue.
  std::map<std::pair<bool, PodSignature>, Verdict> verdicts_;
  std::int64_t tests_ = 0;
};

}  // namespace minion::scheduler
