// Tests waiting pods against the agents, each as a whole and as it was last offered. It lasts for
// one decision, in which like pods get one verdict.
#pragma once

#include <deque>

#include "scheduler/core/candidates.h"

namespace minion::scheduler {

class Outlook {
 public:
  struct Verdict {
    std::size_t suitable = 0;  // A hash of the ids of agents that could take it; zero for none.
    std::string reason;        // If there is none, or the pod is overdue.
  };

  explicit Outlook(State& state) : state_(state), next_site_(state.sites.begin()) {}

  // An overdue pod has waited for offers long enough to be told what is wrong with them.
  Verdict judge(const Pod& pod, const Waiting& waiting, const Placer& placer, bool overdue);

  // How many times it has tested a pod against an agent.
  std::int64_t tests() const { return tests_; }

 private:
  struct Agent {
    Prospect whole;
    std::optional<Prospect> offered;
  };

  Agent* agent_at(std::size_t index);
  Refusal refuse(const Prospect& prospect, const Placer& placer);
  std::string why_no_offer(Agent& agent, const Waiting& waiting, const Placer& placer);
  // With `only`, no other agent is tested.
  Verdict test_agents(const Waiting& waiting, const Placer& placer, bool overdue, Site* only);

  State& state_;
  std::deque<Agent> agents_;  // As far as any pod has looked.
  std::map<mesos::AgentId, Site>::iterator next_site_;
  std::optional<std::set<std::string>> promised_;  // The nodes on which room is kept for some pod.
  std::map<std::pair<bool, Likeness>, Verdict> verdicts_;
  std::int64_t tests_ = 0;
};

}  // namespace minion::scheduler
