// Every pod of the cluster. Each mutator updates the ClusterCache, so plugins always see a pod on
// the node of its binding, its task or its reservation.
#pragma once

#include "scheduler/core/delaying_queue.h"
#include "scheduler/core/pods/tracked_pod.h"

namespace minion::scheduler {

// For a class that keeps data of its own about pods.
class PodObserver {
 public:
  // `before` is null for a pod that is new to this scheduler.
  virtual void pod_updated(TrackedPod& tracked, const Pod* before) = 0;
  // The TrackedPod is destroyed after this call.
  virtual void pod_deleted(TrackedPod& tracked) = 0;

 protected:
  PodObserver() = default;
  PodObserver(const PodObserver&) = delete;
  PodObserver& operator=(const PodObserver&) = delete;
  ~PodObserver() = default;
};

class PodTable {
 public:
  PodTable(const Context& context, RescanTimer& rescan, ClusterCache& cache)
      : context_(context), rescan_(rescan), cache_(cache) {}

  // The observer must exist for as long as the table is updated.
  void add_observer(PodObserver& observer) { observers_.push_back(&observer); }

  TrackedPod* find(const kube::Uid& uid) { return find_in(pods_, uid); }
  const TrackedPod* find(const kube::Uid& uid) const { return find_in(pods_, uid); }
  TrackedPod& at(const kube::Uid& uid) { return pods_.at(uid); }
  const TrackedPod& at(const kube::Uid& uid) const { return pods_.at(uid); }
  auto begin() { return pods_.begin(); }
  auto end() { return pods_.end(); }
  auto begin() const { return pods_.begin(); }
  auto end() const { return pods_.end(); }

  // The pods whose recovery() is kReading.
  const std::set<kube::Uid>& being_read() const { return being_read_; }

  // `before` is null for a new pod, and `after` for a deleted one. A pod that remains is due for
  // review.
  void update(const PodPointer& before, const PodPointer& after);
  void set_task_node(TrackedPod& tracked, const std::string& node_name);
  void set_recovery(TrackedPod& tracked, TrackedPod::Recovery recovery);

  // When PodReconciler is to look at each pod.
  void review_soon(const kube::Uid& uid) { reviews_.add_now(uid); }
  void review_at(TimePoint time, const kube::Uid& uid) { reviews_.add_at(time, uid); }
  TrackedPod* take_due_for_review();
  TimePoint next_review() const { return reviews_.next(); }

 private:
  friend class TaskTable;
  // `placement` is null if it is not known yet.
  void set_task(TrackedPod& tracked, const mesos::TaskId& id, const contract::Placement* placement,
                const std::string& node_name);
  void end_task(TrackedPod& tracked, bool was_bound);
  const std::string& task_node(const TrackedPod& tracked) const { return tracked.task_node_; }

  friend class SchedulingQueue;
  // An empty name ends the reservation.
  void set_reservation(TrackedPod& tracked, std::string node_name, std::vector<std::string> holds);

  void remove(const kube::Uid& uid);
  void follow_etcd_restore(TrackedPod& tracked, const Pod& before);
  void update_cache(TrackedPod& tracked);

  const Context& context_;
  RescanTimer& rescan_;
  ClusterCache& cache_;
  std::vector<PodObserver*> observers_;
  std::unordered_map<kube::Uid, TrackedPod> pods_;
  std::set<kube::Uid> being_read_;
  DelayingQueue<kube::Uid> reviews_;
};

}  // namespace minion::scheduler
