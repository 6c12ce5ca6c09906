// The tasks that have not been seen to end, their sums for each agent, and each pod's link to its
// task.
//
// A task can be changed only through modify() and the like, which make it due for review, or during
// that review. So TaskReconciler sees every change.
#pragma once

#include "common/contract/extension.h"
#include "scheduler/core/pods/pod_table.h"

namespace minion::scheduler {

// The private members feed the table's indexes, so only TaskTable changes them.
class TrackedTask {
 public:
  enum class Kind {
    kPod,  // Also a task whose id means nothing to this scheduler.
    kMinion,
    kExtension,
  };
  enum class Stage {
    kUnconfirmed,  // A pod's annotation names it, and Mesos has not yet reported on it.
    kStaging,
    kStarted,
    kUnreachable,  // Also a task on an agent that the master does not know.
  };
  enum class Binding { kNone, kWriting, kWritten, kRefused };

  TrackedTask() = default;
  TrackedTask(const TrackedTask&) = delete;
  TrackedTask& operator=(const TrackedTask&) = delete;

  const mesos::TaskId& id() const { return *id_; }
  Kind kind() const { return kind_; }
  const kube::Uid& pod() const { return pod_; }  // Empty unless it is a pod's own task.
  // Null unless it is an extension task.
  const contract::Extension* extension() const { return extension_.get(); }
  const mesos::AgentId& agent() const { return agent_; }
  // What it was launched with, whatever its pod asks for now. Zero until its agent is known.
  contract::CpuAndMemory size() const { return size_; }
  const std::optional<contract::Placement>& placement() const { return placement_; }
  // When this scheduler launched it or first heard of it.
  TimePoint since() const { return since_; }

  Stage stage = Stage::kUnconfirmed;
  Binding binding = Binding::kNone;
  mesos::ExecutorId executor;
  std::vector<mesos::OfferId> offers;  // Those of its ACCEPT, until its first update.
  std::string unacknowledged;          // The uuid of the update that waits for the binding.
  std::optional<TimePoint> queued_at;  // When its pod was queued, if this scheduler launched it.
  bool annotated = false;              // The watch has shown its id on the pod.
  bool killing = false;
  // The master may not know it (see contract/task_gone.h), so no pod is bound to it yet.
  bool awaits_master = false;
  // When the master first said that it has ended, ahead of the update that says why.
  std::optional<TimePoint> end_announced_at;
  // When to send KILL or RECONCILE again. Mesos may drop either without saying so.
  TimePoint retry_at = TimePoint::max();
  Backoff retries{10s, 2min};

 private:
  friend class TaskTable;

  const mesos::TaskId* id_ = nullptr;  // The key in the table.
  Kind kind_ = Kind::kPod;
  kube::Uid pod_;
  std::unique_ptr<const contract::Extension> extension_;
  mesos::AgentId agent_;
  contract::CpuAndMemory size_;
  std::optional<contract::Placement> placement_;
  TimePoint since_;
};

// The sums over this framework's tasks on one agent.
struct TaskTotals {
  std::int64_t tasks = 0;  // Of every kind.
  std::int64_t minion_tasks = 0;
  contract::CpuAndMemory held;
};

class TaskTable final : private PodObserver {
 public:
  TaskTable(Context& context, RescanTimer& rescan, const ClusterCache& cache, PodTable& pods);

  const TrackedTask* find(const mesos::TaskId& id) const { return find_in(tasks_, id); }
  auto begin() const { return tasks_.begin(); }
  auto end() const { return tasks_.end(); }
  std::size_t size() const { return tasks_.size(); }
  TaskTotals totals_on(const mesos::AgentId& agent) const;
  const std::vector<const TrackedTask*>& extensions_on(const mesos::AgentId& agent) const;
  // What a pod's task and the pod's extension tasks beside it hold together.
  contract::CpuAndMemory held_with_extensions(const TrackedTask& task) const;

  // Adds a task that is being launched, and makes it the task of the pod that `placement` names.
  TrackedTask& add_launched(const mesos::TaskId& id, const mesos::AgentId& agent,
                            contract::Placement placement);
  // Adds a task that Mesos has reported. It is not its pod's task until assign_to_pod().
  TrackedTask& add_reported(const mesos::TaskId& id);
  // `node_name` is null if the task's agent is not known.
  void assign_to_pod(const TrackedTask& task, const std::string* node_name);
  // Makes the task that `version`'s annotations name the pod's task, unless it is known to have
  // ended. `version` may be newer than the watch's.
  void adopt_annotated_task(TrackedPod& tracked, const Pod& version);

  // The task must exist.
  TrackedTask& modify(const mesos::TaskId& id);
  void set_agent(TrackedTask& task, const mesos::AgentId& agent);
  void set_placement(TrackedTask& task, contract::Placement placement);
  // Destroys the task. If it was its pod's task, the pod is left with none and is due for review.
  void remove(const TrackedTask& task);

  void review_at(TimePoint time, const TrackedTask& task) { reviews_.add_at(time, task.id()); }
  TrackedTask* take_due_for_review();
  TimePoint next_review() const { return reviews_.next(); }

 private:
  void pod_updated(TrackedPod& tracked, const Pod* before) override;
  void pod_deleted(TrackedPod& tracked) override;

  TrackedTask& add(const mesos::TaskId& id, kube::Uid pod);
  void link(TrackedPod& tracked, const TrackedTask& task, const std::string& node_name);
  contract::CpuAndMemory size_of(const TrackedTask& task) const;
  void change_totals(const TrackedTask& task, int sign);

  Context& context_;
  RescanTimer& rescan_;
  const ClusterCache& cache_;
  PodTable& pods_;
  std::unordered_map<mesos::TaskId, TrackedTask> tasks_;
  std::unordered_map<mesos::AgentId, TaskTotals> totals_;
  std::unordered_map<mesos::AgentId, std::vector<const TrackedTask*>> extensions_;
  DelayingQueue<mesos::TaskId> reviews_;
};

}  // namespace minion::scheduler
