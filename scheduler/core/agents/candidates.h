// Turns agents into the Candidates that plugins filter and score.
#pragma once

#include "scheduler/core/agents/agent_table.h"
#include "scheduler/placement/placer.h"

namespace minion::scheduler {

struct CandidateAgent {
  const TrackedAgent* agent = nullptr;
  Refusal refusal;  // Why no pod at all can go there.
  Candidate candidate;
  mesos::Resources for_executor;  // With its minion task. Empty if an executor runs there.

  // Why the placer's pod cannot go there.
  Refusal filter(const Placer& placer) const {
    return refusal ? refusal : placer.filter(candidate);
  }
};

class CandidateBuilder {
 public:
  CandidateBuilder(const Context& context, std::vector<Plugin> plugins, const ClusterCache& cache,
                   const AgentTable& agents, const TaskTable& tasks);

  // The agent as it would be with no tasks, of this framework or any other.
  CandidateAgent as_idle(const TrackedAgent& agent) const;
  CandidateAgent as_offered(const TrackedAgent& agent, mesos::Resources resources) const;

  // The pod and the demand must outlive the result.
  Placer placer_for(const Pod& pod, const Demand& demand) const;
  // The same with only the plugins that are `lasting`.
  Placer lasting_placer_for(const Pod& pod, const Demand& demand) const;

 private:
  CandidateAgent build(const TrackedAgent& agent, mesos::Resources resources, bool is_offer) const;

  const Context& context_;
  std::vector<Plugin> plugins_;  // In their order.
  std::vector<Plugin> lasting_plugins_;
  const ClusterCache& cache_;
  const AgentTable& agents_;
  const TaskTable& tasks_;
};

}  // namespace minion::scheduler
