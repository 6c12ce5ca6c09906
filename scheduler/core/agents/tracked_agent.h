// An agent that the master lists, with its Node and the executor that runs on it.
#pragma once

#include "common/base/backoff.h"
#include "common/mesos/operator_api.h"
#include "scheduler/core/actions.h"
#include "scheduler/model/executor_id.h"
#include "scheduler/model/minion_flags.h"
#include "scheduler/model/upgrade_plan.h"

namespace minion::scheduler {

// What the minion on an agent runs.
struct KnownMinion {
  std::string revision;
  std::string version;  // Empty until it has reported.
  UpgradePlan plan;     // For getting it to the scheduler's revision.
  std::optional<contract::UpgradeStatus> upgrade;
  std::optional<TimePoint> reported_at;
  std::optional<NetworkMode> network_mode;  // Empty until it has reported.
};

// The private members decide which Node the agent has and whether it takes pods, so only AgentTable
// changes them. Nothing is derived from the public ones.
class TrackedAgent {
 public:
  // What AgentHealth remembers.
  struct DroppedLaunches {
    int count = 0;  // Since a task last started here.
    TimePoint last_reported;
  };
  // What ExecutorRetirer remembers.
  struct Shutdowns {
    TimePoint last_sent;
    int unanswered = 0;   // Those sent since the executor last had a task.
    TimePoint last_busy;  // When the agent was last known to have a task.
  };
  // What MinionUpgrader remembers.
  struct Upgrade {
    std::string attempt;  // Empty unless an order is out.
    TimePoint next_order;
    // A launch has raced with the end of a minion that was up to date. Mesos then starts it again
    // from its ExecutorInfo, which may be of an earlier revision.
    bool due_unasked = false;
    std::string renewal;  // The Node's kRetireRenewedAnnotation, and when that last changed.
    TimePoint renewed_at;
    bool lapsed = false;
    int silent_polls = 0;  // Since its last report, while an operator waits for it.
    bool is_unresponsive = false;
    TimePoint asked_at;
    TimePoint next_routine_query;
    Backoff unanswered_queries{1s, 5min};
  };
  // What MinionStarter remembers.
  struct MinionLaunches {
    TimePoint not_before;
    Backoff backoff{2s, 5min};
    // The last minion task was killed or lost, so an executor that still runs needs another.
    bool replacement_due = false;
    std::optional<TimePoint> next_probe;  // While its Node is idle and silent.
    // Whether a minion has had the chance to show its CSI drivers. See DriverSearch.
    enum class Drivers { kUnknown, kAsked, kShown } drivers = Drivers::kUnknown;
  };

  // What MinionStarter remembers about the minions that it starts only to clear up.
  struct ClearUps {
    bool left_nothing = false;  // The last minion said so, and ended without a fault.
    bool wanted = false;
    TimePoint not_before;
    Backoff backoff{5s, 1h};
  };

  TrackedAgent() = default;
  TrackedAgent(const TrackedAgent&) = delete;
  TrackedAgent& operator=(const TrackedAgent&) = delete;

  // As the master lists it, but without `allocated`.
  const mesos::Agent& info() const { return info_; }
  const mesos::AgentId& id() const { return info_.id; }
  // To all frameworks, at the last poll.
  const mesos::Resources& allocated() const { return allocated_; }

  bool is_admitted() const { return admitted_; }               // By --agent-selector.
  const std::string& node_name() const { return node_name_; }  // Empty if it is to have no Node.
  const NodePointer& node() const { return node_; }  // Null until the Node names this agent.

  const std::optional<mesos::Executor>& executor() const { return executor_; }
  TimePoint executor_changed_at() const { return executor_changed_at_; }
  // Whether another executor, or none, may run there. The master's next list settles that.
  bool is_executor_in_doubt() const { return executor_in_doubt_; }
  // The executors that Mesos lists there, although they have ended.
  const std::vector<mesos::Executor>& phantoms() const { return phantoms_; }
  bool is_phantom(const mesos::ExecutorId& id) const;
  // Whether the executor that runs there has started or finished a task.
  bool has_working_executor() const { return executor_ && working_executor == executor_->id; }

  bool is_unfit() const { return !unfit_reason_.empty(); }
  bool is_in_maintenance() const { return in_maintenance_; }
  // Whether Mesos has drained it, and the executor of that time still runs.
  bool is_drained() const { return drained_; }
  // Whether its executor is to be shut down once it has no tasks.
  bool is_retiring() const { return retiring_; }
  // Whether it is to get a minion although no pod is going there.
  bool wants_minion() const { return wants_minion_; }

  // These two read the Node's kRetireAnnotation.
  bool is_asked_to_end_if_idle() const;
  bool is_asked_to_upgrade() const;

  // It means something only while there is an executor. It is empty until that has reported, if an
  // earlier scheduler started it and may have upgraded it since.
  const std::optional<KnownMinion>& minion() const { return minion_; }
  // As far as is known. Empty if there is no executor.
  std::string revision() const;
  // The same, but with no executor it is the revision that a pod would start there.
  std::string revision_for_pods(const Settings& settings) const;
  // It means something only while there is an executor. No upgrade in place changes it.
  const NetworkMode& network_mode() const {
    return minion_ && minion_->network_mode ? *minion_->network_mode : network_mode_at_start_;
  }
  // Whether its Node still names the minion before this one, which then wrote the Node's status.
  bool node_shows_earlier_minion() const;

  // Whether it runs another revision than the one that this scheduler starts, or is trying one.
  bool is_outdated(const Settings& settings) const;
  bool is_being_upgraded(const Settings& settings) const {
    return is_asked_to_upgrade() && !request_closed && is_outdated(settings);
  }
  // Whether that upgrade is by eviction, and not in place.
  bool is_being_replaced(const Settings& settings) const;

  // The request in the Node's kRetireAnnotation has been met, has failed or has lapsed.
  bool request_closed = false;
  // The master's last list had no executor there, although pods' tasks had started.
  bool has_pods_without_executor = false;
  mesos::ExecutorId working_executor;  // The last that has started or finished a task here.
  TimePoint task_ended_at;
  mesos::Resources last_offered;  // What was left of its last offer. It only explains a wait.
  mesos::PortSet suspect_ports;   // Those of tasks that found an offered port in use.
  DroppedLaunches dropped_launches;
  Shutdowns shutdowns;
  Upgrade upgrade;
  MinionLaunches minion_launches;
  ClearUps clear_ups;

 private:
  friend class AgentTable;

  mesos::Agent info_;
  mesos::Resources allocated_;
  bool admitted_ = false;
  std::string node_name_;
  std::string conflict_;  // Why an admitted agent has no Node.
  NodePointer node_;

  std::optional<mesos::Executor> executor_;
  std::optional<KnownMinion> minion_;
  NetworkMode network_mode_at_start_;  // By the executor's arguments.
  std::vector<mesos::Executor> phantoms_;
  TimePoint executor_changed_at_;
  bool executor_in_doubt_ = false;

  std::string unfit_reason_;
  TimePoint unfit_until_;
  Backoff unfit_backoff_{10s, 5min};
  bool in_maintenance_ = false;
  bool drained_ = false;
  bool retiring_ = false;
  bool wants_minion_ = false;
};

// A warning about the agent's Node, or about the agent if it has none.
action::RecordEvent warning_about(const TrackedAgent& agent, std::string reason,
                                  std::string message);

}  // namespace minion::scheduler
