// The agents that the master lists, which Node each one has, and whether pods may go there.
//
// A mutator that may let a waiting pod fit requests a scan of the queue, and offers if it must.
#pragma once

#include <set>

#include "scheduler/core/agents/tracked_agent.h"
#include "scheduler/core/offers/offer_pool.h"
#include "scheduler/core/tasks/task_table.h"

namespace minion::scheduler {

// One of this scheduler's Nodes whose agent the master does not list.
struct MissingAgent {
  TimePoint since;
  // Whether this same master listed the agent before. If not, the absence proves little: a master
  // that has lost its registry lists no agents until they register again.
  bool was_listed = false;
};

class AgentTable {
 public:
  AgentTable(Context& context, RescanTimer& rescan, ClusterCache& cache, PodTable& pods,
             TaskTable& tasks, OfferPool& offers)
      : context_(context),
        rescan_(rescan),
        cache_(cache),
        pods_(pods),
        tasks_(tasks),
        offers_(offers) {}

  TrackedAgent* find(const mesos::AgentId& id) { return find_in(agents_, id); }
  const TrackedAgent* find(const mesos::AgentId& id) const { return find_in(agents_, id); }
  TrackedAgent* find_by_node(const std::string& node_name);
  const TrackedAgent* find_by_node(const std::string& node_name) const;
  auto begin() { return agents_.begin(); }
  auto end() { return agents_.end(); }
  auto begin() const { return agents_.begin(); }
  auto end() const { return agents_.end(); }
  std::size_t size() const { return agents_.size(); }

  // Why no pod can go there now, whatever it asks for.
  Refusal why_unavailable(const TrackedAgent& agent) const;
  // By the name of the Node.
  const std::map<std::string, MissingAgent>& missing_agents() const { return missing_agents_; }
  bool has_minion_task(const TrackedAgent& agent) const {
    return tasks_.totals_on(agent.id()).minion_tasks > 0;
  }
  bool any_wants_minion() const { return minions_wanted_ > 0; }
  // Whether a minion's or a pod's files may be there.
  bool may_have_files(const TrackedAgent& agent) const;
  // Whether the Node of that name has yet to get kFilesAnnotation. It may have no agent, or not
  // exist.
  bool has_unrecorded_files(const std::string& node_name) const {
    return unrecorded_files_.contains(node_name);
  }

  // Whether the master has listed the agents and their executors under this subscription.
  bool is_synced() const { return synced_; }
  // Whether agents or Nodes have come or gone since refresh() last matched them. Matching walks
  // them all, so it is done once for each decision and not for each change.
  bool is_stale() const { return stale_; }

  // Replaces the list. Returns true if some agent has connected.
  [[nodiscard]] bool update(const std::vector<mesos::Agent>& listed);
  // `before` is null for a new Node, and `after` for a deleted one.
  void update_node(const NodePointer& before, const NodePointer& after);
  void note_files_on(const std::string& node_name);
  void mark_synced();
  void master_lost();
  // Matches agents and Nodes if is_stale(), and lets unfit agents be tried again when they are due.
  void refresh();
  TimePoint next_refresh() const { return unfit_expiries_.next(); }

  // An ACCEPT is about to start this executor.
  void set_launched_executor(TrackedAgent& agent, mesos::Executor executor);
  // The master lists this executor.
  void set_listed_executor(TrackedAgent& agent, const mesos::Executor& executor);
  void set_minion(TrackedAgent& agent, KnownMinion minion);
  void clear_executor(TrackedAgent& agent) { agent.executor_.reset(); }
  // Clears the executor, or only puts it in doubt if a launch may be starting it again.
  void end_executor(TrackedAgent& agent, bool may_restart);
  // Takes the executor for a phantom, so that the next launch starts another.
  void write_off_executor(TrackedAgent& agent);
  void set_phantoms(TrackedAgent& agent, std::vector<mesos::Executor> phantoms) {
    agent.phantoms_ = std::move(phantoms);
  }
  void set_executor_in_doubt(TrackedAgent& agent, bool in_doubt);

  // Keeps pods away for 10 s, doubling up to 5 minutes until reset_unfit_backoff().
  void mark_unfit(TrackedAgent& agent, const std::string& why);
  void reset_unfit_backoff(TrackedAgent& agent) { agent.unfit_backoff_.reset(); }
  void set_in_maintenance(TrackedAgent& agent, bool in_maintenance);
  void set_retirement(TrackedAgent& agent, bool drained, bool retiring);
  void set_wants_minion(TrackedAgent& agent, bool wanted);

 private:
  void assign_nodes();
  void assign_node_name(TrackedAgent& agent);
  bool may_take_over(const TrackedAgent& agent, const Node& node) const;
  void follow_retire_annotation(TrackedAgent& agent);
  void review_pods_and_tasks();

  Context& context_;
  RescanTimer& rescan_;
  ClusterCache& cache_;
  PodTable& pods_;
  TaskTable& tasks_;
  OfferPool& offers_;

  std::map<mesos::AgentId, TrackedAgent> agents_;
  std::map<std::string, mesos::AgentId> by_node_;
  std::map<std::string, MissingAgent> missing_agents_;
  std::set<std::string> unrecorded_files_;
  DelayingQueue<mesos::AgentId> unfit_expiries_;
  std::int64_t minions_wanted_ = 0;
  bool synced_ = false;
  bool stale_ = false;
};

}  // namespace minion::scheduler
