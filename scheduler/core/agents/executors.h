// Works out which executor runs on each agent, from the master's lists, its offers and its events.
// These come on different connections, so any of them may be older than a launch.
//
// An agent tells the master only once that an executor has ended. If that message is lost, the
// master lists a phantom until the agent registers again, and the agent drops every launch under
// its id. No call of a framework's removes a phantom, so the next executor there gets another id.
#pragma once

#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

// What a new executor and its minion task take on that agent.
mesos::Amounts executor_needs(const Settings& settings, const TrackedAgent& agent);

// For each host port of a static pod that the agent offers only to other frameworks.
void warn_of_unreserved_ports(Context& context, const TrackedAgent& agent);

class ExecutorTracker {
 public:
  ExecutorTracker(Context& context, AgentTable& agents, const TaskTable& tasks)
      : context_(context), agents_(agents), tasks_(tasks) {}

  // `executors` is a list that was requested at `asked_at`. Returns true if it shows an
  // executor whose tasks may be unknown.
  [[nodiscard]] bool listed(const mesos::AgentExecutors& executors, TimePoint asked_at);
  void offered(const mesos::Offer& offer);
  void ended(const mesos::AgentId& agent_id, const mesos::ExecutorId& executor);
  // The agent's executor seems to have ended, though the master has not said so. It is taken for a
  // phantom, unless it has a task other than `ending`, which may be starting it again.
  void suspect_phantom(TrackedAgent& agent, const TrackedTask* ending = nullptr);
  // An ACCEPT is about to start this scheduler's executor with these resources.
  void launched(TrackedAgent& agent, const mesos::Resources& resources);

 private:
  using TaskTest = bool (*)(const TrackedTask&);

  const mesos::Executor* find_live(TrackedAgent& agent, const mesos::AgentExecutors& executors);
  std::set<mesos::AgentId> agents_with(TaskTest test) const;
  bool has_task(const TrackedAgent& agent, TaskTest test) const;
  void clear_unless_it_has_tasks(TrackedAgent& agent);

  Context& context_;
  AgentTable& agents_;
  const TaskTable& tasks_;
};

}  // namespace minion::scheduler
