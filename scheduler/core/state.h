// All that the core knows. None of it is stored: after a restart it is rebuilt from the pods'
// annotations, from the Nodes, and by asking the master.
#pragma once

#include <set>
#include <unordered_map>

#include "common/base/backoff.h"
#include "common/contract/task.h"
#include "common/mesos/operator_api.h"
#include "scheduler/core/actions.h"
#include "scheduler/core/activity.h"
#include "scheduler/core/agenda.h"
#include "scheduler/model/budget.h"

namespace minion::scheduler {

using NodePointer = std::shared_ptr<const Node>;

// What the CPU limits of an agent's tasks may add up to, since the kernel refused a greater sum.
struct LimitCeiling {
  Millicpu most;
  Millicpu proven;  // The sum of the pods that ran there before.
  TimePoint set_at;
  TimePoint until;
};

// An agent, as a place for pods.
struct Site {
  mesos::Agent agent;
  bool admitted = false;  // By --agent-selector.
  std::string node_name;  // Empty if it is to have no node.
  std::string conflict;   // Why an admitted agent has no node.
  NodePointer node;       // Once the Node exists and names this agent.

  std::optional<mesos::Executor> executor;
  TimePoint executor_changed_at;
  bool executor_in_doubt = false;      // Until the master has been asked, it may be another.
  mesos::ExecutorId working_executor;  // Set once the one that runs has found the agent fit.

  std::string unfit;  // Why no pod can start here, until `unfit_until`.
  TimePoint unfit_until;
  Backoff unfit_backoff{10s, 5min};
  int dropped_launches = 0;  // Since a task last started here.
  TimePoint dropped_at;      // When the last of them was heard of.
  TimePoint proof_due_at;    // Until then no pod goes here, unless a task shows that it works.
  std::optional<LimitCeiling> limit_ceiling;  // It may have run out.

  bool in_maintenance = false;
  bool drained = false;      // Mesos has drained it, and the executor of that time still runs.
  bool retiring = false;     // Its executor is to be shut down once it has no tasks.
  bool request_met = false;  // That in the Node's kRetireAnnotation.
  TimePoint shut_down_at;
  TimePoint busy_at;  // When it was last known to have a task.

  bool wants_minion = false;  // Although no pod is going there.
  TimePoint next_starter_at;
  Backoff starter_backoff{2s, 5min};

  mesos::Resources last_offered;  // What was left of its latest offer. Only to explain a wait.
  mesos::PortSet suspect_ports;   // Those of tasks that found one in use, although it was offered.
  mesos::Resources allocated;     // Taken out of `agent`, since it changes all the time.
  TimePoint task_ended_at;

  bool is_asked_to_end_if_idle() const;
  bool is_asked_to_upgrade() const;
};

// One of our Nodes that has no agent.
struct Abandoned {
  TimePoint since;
  // A master that has lost its registry lists no agents until they come back by themselves, so
  // absence proves little unless this very master listed the agent before.
  bool seen_to_go = false;
};

// All our tasks on one agent.
struct Load {
  std::int64_t tasks = 0;
  Millicpu cpu;  // Their requests.
  Millicpu cpu_limit;
};

// What a task takes that has no pod. Mesos refuses one with no resources at all.
constexpr Millicpu kStarterCpu{10};

// A task that has not been seen to end.
struct TaskRecord {
  enum class Stage {
    kPresumed,  // A pod names it, and Mesos has not yet answered for it.
    kStaging,
    kStarted,
    kUnreachable,  // Or on an agent that the master does not know.
  };
  enum class Binding { kNone, kWriting, kWritten, kRefused };

  kube::Uid pod;         // Empty for a starter.
  mesos::AgentId agent;  // This and the next two are set by count_task().
  Millicpu cpu;
  Millicpu cpu_limit;
  Stage stage = Stage::kPresumed;
  Binding binding = Binding::kNone;
  std::optional<contract::Placement> placement;
  mesos::ExecutorId executor;
  std::vector<mesos::OfferId> offers;  // Those of its ACCEPT, until Mesos shows that it got that.
  std::string unacknowledged;          // The uuid of the update that waits for the binding.
  TimePoint since;
  std::optional<TimePoint> queued_at;  // Its pod's, if this scheduler launched it.
  bool annotated = false;              // The watch has shown its id on the pod.
  bool killing = false;
  // When to send KILL or RECONCILE again. Either may be lost without a word.
  TimePoint remind_at = TimePoint::max();
  Backoff reminders{10s, 2min};
};

struct Reservation {
  std::string node;
  std::vector<std::string> holds;
  Preparation preparation;
  TimePoint since;
  bool prepared = false;  // Only an offer is missing.
};

// A pod in the queue.
struct Waiting {
  Result<Demand> demand;
  TimePoint since;
  TimePoint explain_at;                    // From when a lack of offers is worth telling.
  std::size_t suitable_agents = 0;         // A hash of their ids; zero for none.
  std::optional<std::uint64_t> open_from;  // It takes offers once this many REVIVEs were sent.
  std::string reason;
  std::string reported_version;  // The pod's resourceVersion when its condition was last sent.
  std::optional<Reservation> reservation;
  std::string home;  // The node of a pod that has run there, and has lost its task.

  bool stuck = false;                 // No agent suits it, or the offers have had their time.
  std::string nominated;              // The node on which room is being made for it.
  std::string sent_nomination;        // That node, and the pod's resourceVersion when it was sent.
  std::uint64_t preemption_pass = 0;  // The last in which it had its turn.
  std::optional<TimePoint> room_seen_since;  // The master shows room for it, and offers none.
  TimePoint preempt_at;
  TimePoint evict_at;
  Backoff evictions{20s, 10min};

  // The node on which pods that come after it must leave it room.
  const std::string& destination() const {
    return reservation ? reservation->node : !home.empty() ? home : nominated;
  }
};

// How plugins see a pod. Empty if they do not.
struct Listing {
  PodPointer pod;
  NodePointer node;
  std::vector<std::string> holds;
  bool reserved = false;

  bool operator==(const Listing&) const = default;
};

// The node that an unfinished pod is on or is going to, whether or not that Node exists.
struct Lodging {
  std::string node_name;
  bool counted = false;  // Towards the node's most pods.
};

struct Tenants {
  std::set<kube::Uid> pods;
  std::int64_t counted = 0;
};

// Mesos destroyed an executor, whose cgroup it could not update, as it launched this task.
struct FailedLaunch {
  mesos::TaskId task;
  mesos::AgentId agent;
  std::string error;
  bool barred = false;  // The pod is to blame. Otherwise it is only a suspect.
  TimePoint since;
  bool hearsay = false;  // Only the pod's annotation says so, which its owner can write.
};

// A barred pod that has been deleted, and whose controller will make another like it.
struct PastBar {
  PodPointer pod;
  mesos::AgentId agent;
  TimePoint until;
};

struct PodRecord {
  // What is known of a bound pod that has no task.
  enum class Orphan { kUnchecked, kReading, kNeedsTask, kSettled };

  PodPointer pod;
  TimePoint seen_at;
  mesos::TaskId task;     // The one task that may run it.
  std::string task_node;  // Stands in for its nodeName until the watch shows that.
  // The watch may show an annotation long after its task has ended.
  std::vector<mesos::TaskId> past_tasks;
  std::optional<contract::Ending> last_ending;
  std::string last_failure;
  std::optional<Backoff> backoff;
  TimePoint not_before;
  std::optional<FailedLaunch> failed_launch;
  std::optional<TimePoint> annotate_at;  // When to write that, if the pod does not show it.
  std::optional<mesos::call::Acknowledge> held_acknowledgement;  // Until the pod shows it.
  Orphan orphan = Orphan::kUnchecked;
  bool deleting = false;
  std::optional<action::Announce> eviction;  // What to say of the one that is asked for or done.
  std::string eviction_obstacle;
  TimePoint spared_until;
  Listing listing;
  Lodging lodging;

  bool leaving() const { return eviction || pod->terminating() || pod->finished(); }
  const std::string& node_name() const { return pod->bound() ? pod->spec.node_name : task_node; }
};

struct State {
  State(Settings state_settings, std::vector<Plugin> ordered_plugins, Random& state_random)
      : settings(std::move(state_settings)),
        plugins(std::move(ordered_plugins)),
        random(state_random) {
    cluster.namespace_labels = &namespace_labels;
    cluster.storage = &storage;
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  const Settings settings;
  const std::vector<Plugin> plugins;
  Random& random;
  TimePoint now;
  std::vector<Action> actions;

  bool subscribed = false;
  bool surveyed = false;  // The agents and executors have been listed under this subscription.
  TimePoint subscribed_at;
  TimePoint surveyed_at;    // When the latest survey was asked for.
  bool new_survey = false;  // It has come since the last decision.
  TimePoint reconcile_at;

  std::map<std::string, NodePointer> nodes;  // Everybody's.
  std::map<std::string, StringMap> namespace_labels;
  Storage storage;
  std::map<std::string, BudgetPointer> budgets;
  std::map<mesos::AgentId, Site> sites;
  std::map<std::string, mesos::AgentId> agent_of_node;
  std::map<std::string, Abandoned> abandoned_nodes;
  bool sites_stale = false;
  Agenda<mesos::AgentId> site_agenda;
  std::int64_t minions_wanted = 0;  // How many sites have `wants_minion`.

  std::unordered_map<kube::Uid, PodRecord> pods;
  Agenda<kube::Uid> pod_agenda;
  std::set<kube::Uid> pods_being_read;
  std::unordered_map<kube::Uid, Waiting> queue;
  Agenda<kube::Uid> queue_agenda;  // When to test each against the agents again.
  std::int64_t hopeful_pods = 0;   // How many in the queue have `suitable_agents`.
  std::unordered_map<mesos::TaskId, TaskRecord> tasks;
  Agenda<mesos::TaskId> task_agenda;
  std::unordered_map<mesos::AgentId, Load> loads;
  // The pods that have a `failed_launch`.
  std::set<kube::Uid> suspects;
  std::set<kube::Uid> barred;
  std::vector<PastBar> past_bars;

  // Worked out from the above, by residents.cpp.
  Cluster cluster;
  std::unordered_map<std::string, Tenants> tenants;  // By node.
  // By hold. The first has it, so one that is only reserved gives way.
  std::map<std::string, std::set<std::pair<bool, kube::Uid>>> claimants;

  std::vector<mesos::Offer> offers;  // Those that came since the last decision.
  bool suppressed = true;
  bool revive_wanted = false;
  std::uint64_t revives = 0;
  TimePoint revived_at = TimePoint::min();
  // When the queue is next to be tested again, because the cluster has changed.
  TimePoint rethink_at = TimePoint::max();
  TimePoint rethought_at;
  Duration rethink_rest = 0s;  // What the tests since then have earned.

  std::uint64_t preemption_pass = 1;  // Over the queue. One may take several surveys.
  TimePoint rebalanced_at;
  kube::Uid last_judged;  // By the rebalancer.

  Activity activity;

  void call(mesos::SchedulerCall mesos_call) { actions.emplace_back(std::move(mesos_call)); }
  void warn(const Pod& pod, std::string reason, std::string message) {
    actions.emplace_back(
        action::Announce{"Pod", pod.meta, true, std::move(reason), std::move(message)});
  }
};

template <class Map, class Key>
auto* find_in(Map& map, const Key& key) {
  const auto found = map.find(key);
  return found != map.end() ? &found->second : nullptr;
}

}  // namespace minion::scheduler
