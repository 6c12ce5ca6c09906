// The scheduler's decisions, with no I/O, clock or randomness of their own. Each event comes with
// its time, and only changes what is known. decide() then compares that with what should be.
//
// Nothing here is stored. After a restart it is all rebuilt from the pods' annotations, from the
// Nodes, and by asking the master. The core must be told of every pod, Node and Service before it
// is first told of a subscription.
#pragma once

#include "scheduler/core/agents/retire_executors.h"
#include "scheduler/core/agents/start_minions.h"
#include "scheduler/core/agents/upgrade_minions.h"
#include "scheduler/core/eviction/preempt.h"
#include "scheduler/core/eviction/rebalance.h"
#include "scheduler/core/extensions/launch_extensions.h"
#include "scheduler/core/network/mixed_networks.h"
#include "scheduler/core/nodes/node_plan.h"
#include "scheduler/core/offers/launch_tasks.h"
#include "scheduler/core/pods/reconcile_pods.h"
#include "scheduler/core/queue/scan_queue.h"
#include "scheduler/core/tasks/reconcile_tasks.h"
#include "scheduler/core/tasks/status_updates.h"

namespace minion::scheduler {

// The result of one poll of the master's operator API.
struct MasterState {
  TimePoint asked_at;
  std::vector<mesos::Agent> agents;
  // The first poll of a subscription has them, as does the next after an action::ListExecutors.
  std::optional<mesos::AgentExecutors> executors;
  std::vector<mesos::MaintenanceWindow> windows;
  WallTime wall_time;
};

struct Decision {
  std::vector<Action> actions;  // Calls to Mesos must be made in this order.
  TimePoint next;               // When to decide again, if nothing happens before.
};

// One of this framework's executors, and the Node whose certificates it may be given.
struct Applicant {
  kube::Meta node;
  mesos::Agent agent;
  mesos::ExecutorId executor;
};

class Core {
 public:
  Core(Settings settings, Random& random, std::vector<Plugin> plugins = all_plugins());

  // As from an Informer: `before` is null for a new object, and `after` for a deleted one.
  void pod_changed(const PodPointer& before, const PodPointer& after, TimePoint now);
  void node_changed(const NodePointer& before, const NodePointer& after, TimePoint now);
  void namespace_changed(const std::string& name, std::optional<StringMap> labels, TimePoint now);
  // For any kind of object that Storage holds.
  template <class T>
  void storage_changed(const std::shared_ptr<const T>& before,
                       const std::shared_ptr<const T>& after, TimePoint now) {
    context_.set_time(now);
    cache_.update_storage(before, after);
  }
  void budget_changed(const BudgetPointer& before, const BudgetPointer& after, TimePoint now);
  void service_changed(const ServicePointer& before, const ServicePointer& after, TimePoint now);
  // The EndpointSlices show that a change of the network's mode may be under way.
  void resume_mixed_networks(TimePoint now);

  void mesos_event(const mesos::SchedulerEvent& event, TimePoint now);
  // These two return false for a message of another kind.
  bool usage_reported(const mesos::event::Message& message, TimePoint now);
  bool revision_reported(const mesos::event::Message& message, TimePoint now);
  void mesos_lost(TimePoint now);
  void master_polled(const MasterState& state, TimePoint now);

  // The answers to actions.
  void bind_ended(const mesos::TaskId& task, const Result<>& outcome, TimePoint now);
  void pod_read(const kube::Uid& uid, const PodPointer& fresh_or_null, TimePoint now);
  void eviction_ended(const action::Evict& eviction, const Result<>& outcome, TimePoint now);
  void patch_ended(const action::Patch& patch, const Result<>& outcome, TimePoint now);

  void reconcile_soon(TimePoint now) { task_reconciler_.reconcile_all_at(now); }

  Decision decide(TimePoint now);

  bool is_subscribed() const { return subscribed_; }
  // Whether it has heard enough from Mesos to act.
  bool is_informed() const { return subscribed_ && agents_.is_synced(); }

  std::optional<Applicant> identify(const mesos::AgentId& agent_id,
                                    const mesos::ExecutorId& executor) const;

  // As of the last decision. There are none while has_stale_node_plans().
  std::vector<NodePlan> node_plans() const {
    return plan_nodes(context_, cache_, agents_, ranges_);
  }
  bool has_stale_node_plans() const { return agents_.is_stale() || ranges_.is_stale(); }
  // The Nodes on which no minion runs. The scheduler renews their Leases.
  std::vector<NodePointer> idle_nodes() const { return find_idle_nodes(cache_, agents_); }

  bool has_mixed_networks() const { return mixed_networks_.are_mixed(); }
  // A sentence for each thing that is wrong with the pod network.
  std::vector<std::string> network_problems() const;

  const Settings& settings() const { return context_.settings(); }
  const ClusterCache& cache() const { return cache_; }
  const PodTable& pods() const { return pods_; }
  const TaskTable& tasks() const { return tasks_; }
  const AgentTable& agents() const { return agents_; }
  const SchedulingQueue& queue() const { return queue_; }
  const UsageTable& usage() const { return usage_; }
  const OfferPool& offers() const { return offers_; }
  const Activity& activity() const { return activity_; }

 private:
  void handle(const mesos::event::Subscribed& event);
  void handle(const mesos::event::Offers& event);
  void handle(const mesos::event::Rescind& event) { offers_.rescind(event.offer); }
  void handle(const mesos::event::Update& event);
  void handle(const mesos::event::Failure& event);
  // The shell handles messages other than reports, and errors, which end the subscription.
  void handle(const mesos::event::Message& event);
  void handle(const mesos::event::Error& /*event*/) {}
  void handle(const mesos::event::Other& /*event*/) {}

  void answer_offers();
  void consider_evictions();
  TimePoint revive_or_suppress();

  // Each member uses only those above it. These own the data.
  Context context_;
  Activity activity_;
  RescanTimer rescan_{context_};
  OfferPool offers_{context_};
  ClusterCache cache_{context_, rescan_};
  PodTable pods_{context_, rescan_, cache_};
  TaskTable tasks_{context_, rescan_, cache_, pods_};
  SchedulingQueue queue_{context_, rescan_, pods_, offers_};
  AgentTable agents_{context_, rescan_, cache_, pods_, tasks_, offers_};
  UsageTable usage_{context_, agents_, pods_, tasks_, offers_};
  NodePods node_pods_{context_, pods_, agents_};

  // These make the decisions.
  CandidateBuilder candidates_;
  RangeAllocator ranges_{context_, cache_, agents_};
  MixedNetworks mixed_networks_{context_, cache_, agents_};
  ExecutorTracker executors_{context_, agents_, tasks_};
  AgentHealth health_{context_, agents_, executors_};
  StatusUpdateHandler status_updates_{context_, agents_, pods_, tasks_, health_, activity_};
  Binder binder_{context_, cache_, agents_, pods_, tasks_, activity_};
  TaskReconciler task_reconciler_{context_, agents_, pods_, tasks_, binder_};
  PodReconciler pod_reconciler_{context_, cache_, agents_, pods_, tasks_, queue_};
  PreBinder pre_binder_{context_, agents_, pods_, queue_, candidates_};
  QueueScanner scanner_{context_, agents_, queue_, candidates_, pre_binder_};
  MinionStarter minion_starter_{context_, cache_, agents_, node_pods_, queue_, candidates_};
  ExtensionLauncher extension_launcher_{context_, agents_, pods_, tasks_, queue_, usage_};
  TaskLauncher launcher_{context_, cache_,      agents_,    pods_,       tasks_,
                         queue_,   candidates_, executors_, pre_binder_, activity_};
  MinionUpgrader upgrader_{context_, agents_};
  ExecutorRetirer retirer_{context_, cache_, agents_, executors_, node_pods_};
  Preemptor preemptor_{context_, cache_, agents_, pods_, queue_, offers_, candidates_};
  Rebalancer rebalancer_{context_, pods_, queue_, candidates_};

  bool subscribed_ = false;
  TimePoint polled_at_;        // When the last poll was requested.
  bool newly_polled_ = false;  // Whether its answer has come since the last decision.
};

}  // namespace minion::scheduler
