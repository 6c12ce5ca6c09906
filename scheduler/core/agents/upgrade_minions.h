// Learns which revision each minion runs, and upgrades in place those that an operator names with a
// Node's kRetireAnnotation. ExecutorRetirer replaces the minions that cannot be upgraded so.
//
// The annotation only says when. What a minion is to run comes from the scheduler's own flags, and
// goes through Mesos, so the right to edit a Node is no right to choose a program.
//
// The minion does the work, and goes back by itself if that fails. So a new scheduler only has to
// ask how things stand:
//   no more launches -> the order -> the minion reports an outcome -> the annotation is removed
#pragma once

#include <set>

#include "scheduler/core/agents/agent_table.h"

namespace minion::scheduler {

// Nothing if the agent is up to date, or if its minion has yet to report.
std::optional<NodeUpgrade> describe_upgrade(const Settings& settings, const TrackedAgent& agent);

class MinionUpgrader {
 public:
  MinionUpgrader(Context& context, AgentTable& agents) : context_(context), agents_(agents) {}

  void reported(const mesos::event::Message& from, const contract::RevisionReport& report);
  void node_changed(const Node& node);

  // After a poll of the master it reviews all agents, and otherwise those that have changed.
  void run(bool newly_polled);

 private:
  void review(TrackedAgent& agent);
  void drop_request_if_lapsed(TrackedAgent& agent);
  void give_up_if_silent(TrackedAgent& agent);
  void follow_attempt(TrackedAgent& agent);
  void conclude(TrackedAgent& agent);
  void order(TrackedAgent& agent);
  void ask(TrackedAgent& agent, const contract::RevisionQuery& query = {});
  void ask_if_unheard(TrackedAgent& agent);

  Context& context_;
  AgentTable& agents_;
  std::set<mesos::AgentId> changed_;
  int routine_queries_left_ = 0;
};

}  // namespace minion::scheduler
