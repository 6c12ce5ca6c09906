// A pod, and what the scheduler knows of it beyond its object.
#pragma once

#include "common/base/backoff.h"
#include "common/contract/task.h"
#include "scheduler/core/cluster_cache.h"

namespace minion::scheduler {

// The private members decide where plugins see the pod, so only PodTable changes them. Nothing is
// derived from the public ones.
class TrackedPod {
 public:
  // How far the scheduler is in deciding whether a bound pod that has no task is to get one.
  enum class Recovery { kUnchecked, kReading, kNeedsTask, kSettled };

  struct Eviction {
    bool requested = false;  // And not refused.
    std::string obstacle;    // What blocked the last attempt.
    TimePoint not_before;    // Set when the API server refuses an eviction.
  };

  struct Refusal {
    std::string revision;  // Of the minion.
    TimePoint at;
  };

  TrackedPod() = default;
  TrackedPod(const TrackedPod&) = delete;
  TrackedPod& operator=(const TrackedPod&) = delete;

  const PodPointer& pod() const { return pod_; }
  const kube::Uid& uid() const { return pod_->meta.uid; }
  TimePoint first_seen() const { return first_seen_; }

  // The one task that may run the pod. If it is not empty, the TaskTable has that task.
  const mesos::TaskId& task() const { return task_; }
  bool has_task() const { return !task_.empty(); }
  // Whether that was one of its last 16 tasks. The watch may show a task's id in the pod's
  // annotations long after the task has ended.
  bool had_task(const mesos::TaskId& id) const;

  // Its nodeName or, until the watch shows the binding, the node of its task.
  const std::string& node_name() const { return pod_->bound() ? pod_->spec.node_name : task_node_; }
  // The holds that plugins have given it, if it has a task or is bound.
  std::vector<std::string> holds() const;
  // Those of its task, or without one those that its spec names.
  HostPortsPointer host_ports() const;

  Recovery recovery() const { return recovery_; }
  bool is_leaving() const { return eviction.requested || pod_->terminating() || pod_->finished(); }
  // Whether it has run on its node, and may have to be given room there again.
  bool has_lost_its_task() const {
    return !has_task() && last_ending != contract::TaskEndReason::kPodEnded && pod_->has_run();
  }

  // After a failed launch, the pod takes no offer until then.
  TimePoint backoff_until() const { return backoff_until_; }
  void back_off(Context& context);
  void back_off_until(TimePoint time) { backoff_until_ = std::max(backoff_until_, time); }
  void end_backoff_by(TimePoint time) { backoff_until_ = std::min(backoff_until_, time); }
  // Makes the next backoff the shortest again.
  void reset_backoff() { backoff_.reset(); }

  std::optional<contract::TaskEndReason> last_ending;  // Of the last task that it was bound to.
  std::string last_failure;
  std::optional<Refusal> refusal;  // If that task ended with kRefused.
  int ended_minions = 0;           // See tasks/failed_launch.h.
  bool deleting = false;           // The scheduler has asked the API server to delete it.
  Eviction eviction;

 private:
  friend class PodTable;
  friend class DryRun;

  PodPointer pod_;
  TimePoint first_seen_;
  mesos::TaskId task_;
  std::string task_node_;
  std::optional<std::vector<std::string>> task_holds_;  // Once the task's placement is known.
  std::optional<HostPortsPointer> task_ports_;          // The same.
  std::vector<mesos::TaskId> past_tasks_;
  std::string reserved_node_;
  std::vector<std::string> reserved_holds_;
  Recovery recovery_ = Recovery::kUnchecked;
  std::optional<Backoff> backoff_;
  TimePoint backoff_until_;
  ClusterCache::Entry cache_entry_;
};

}  // namespace minion::scheduler
