// Works out which executor runs on each agent, from the master's lists, its offers and its events.
// These come on different connections, so any of them may be older than a launch.
#pragma once

#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

// What a new executor and its minion task take on that agent.
mesos::Amounts executor_needs(const Settings& settings, const mesos::Agent& agent);

class ExecutorTracker {
 public:
  ExecutorTracker(Context& context, AgentTable& agents, const TaskTable& tasks)
      : context_(context), agents_(agents), tasks_(tasks) {}

  // `executors` is a list that was requested at `asked_at`. Returns true if it shows an
  // executor whose tasks may be unknown.
  [[nodiscard]] bool listed(const mesos::AgentExecutors& executors, TimePoint asked_at);
  void offered(const mesos::Offer& offer);
  void ended(const mesos::AgentId& agent_id, const mesos::ExecutorId& executor);
  // An ACCEPT is about to start this scheduler's executor with these resources.
  void launched(TrackedAgent& agent, const mesos::Resources& resources);

 private:
  std::set<mesos::AgentId> agents_with_staging_tasks() const;
  void clear_unless_it_has_tasks(TrackedAgent& agent);

  Context& context_;
  AgentTable& agents_;
  const TaskTable& tasks_;
};

}  // namespace minion::scheduler
