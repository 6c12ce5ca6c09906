// The scheduler's decisions, with no I/O, clock or randomness of their own. Events go in, each
// with its time, and only change what is known; decide() then compares that with what should be.
//
// It must have been told of every pod and Node before it is first told of a subscription.
#pragma once

#include "scheduler/core/node_plan.h"
#include "scheduler/core/state.h"

namespace minion::scheduler {

// What the master's operator API says.
struct Survey {
  TimePoint asked_at;
  std::vector<mesos::Agent> agents;
  // The first survey of a subscription has them, as does the next after an action::ListExecutors.
  std::optional<mesos::AgentExecutors> executors;
  std::vector<mesos::MaintenanceWindow> windows;
  WallTime wall_time;
};

struct Decision {
  std::vector<Action> actions;  // Calls to Mesos must be made in this order.
  TimePoint next;               // When to decide again, if nothing happens before.
};

// An executor of ours, and the Node whose identity is its due.
struct Applicant {
  kube::Meta node;
  mesos::Agent agent;
  mesos::ExecutorId executor;
};

class Core {
 public:
  Core(Settings settings, Random& random, std::vector<Plugin> plugins = all_plugins());

  // As from an Informer.
  void pod_changed(const PodPointer& before, const PodPointer& after, TimePoint now);
  void node_changed(const NodePointer& before, const NodePointer& after, TimePoint now);
  void namespace_changed(const std::string& name, std::optional<StringMap> labels, TimePoint now);
  void claim_changed(const ClaimPointer& before, const ClaimPointer& after, TimePoint now);
  void volume_changed(const VolumePointer& before, const VolumePointer& after, TimePoint now);
  void class_changed(const ClassPointer& before, const ClassPointer& after, TimePoint now);
  void budget_changed(const BudgetPointer& before, const BudgetPointer& after, TimePoint now);

  void mesos_event(const mesos::SchedulerEvent& event, TimePoint now);
  void mesos_lost(TimePoint now);
  void surveyed(const Survey& survey, TimePoint now);

  void bind_ended(const mesos::TaskId& task, const Result<>& outcome, TimePoint now);
  void pod_read(const kube::Uid& uid, const PodPointer& fresh_or_null, TimePoint now);
  void eviction_ended(const kube::Uid& uid, const Result<>& outcome, TimePoint now);
  void patch_ended(const action::Patch& patch, const Result<>& outcome, TimePoint now);

  void reconcile_soon(TimePoint now) { state_.reconcile_at = now; }

  Decision decide(TimePoint now);

  // Whether it has heard enough from Mesos to act.
  bool is_informed() const { return state_.subscribed && state_.surveyed; }

  std::optional<Applicant> identify(const mesos::AgentId& agent,
                                    const mesos::ExecutorId& executor) const;
  const State& state() const { return state_; }

  // As of the last decision.
  std::vector<NodePlan> node_plans() const { return plan_nodes(state_); }

 private:
  State& at(TimePoint now);

  State state_;
};

}  // namespace minion::scheduler
