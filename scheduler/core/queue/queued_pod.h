// A pod that waits for a task.
#pragma once

#include "scheduler/core/pods/tracked_pod.h"

namespace minion::scheduler {

// A node has been chosen for the pod, and the pod waits there for its plugins' Preparation.
struct Reservation {
  std::string node;
  Preparation preparation;
  TimePoint since;
  bool prepared = false;  // The preparation is complete, and the pod only needs an offer.
};

// Only SchedulingQueue changes the private members.
class QueuedPod {
 public:
  // What Preemptor remembers about the pod.
  struct PreemptionAttempts {
    std::uint64_t last_pass = 0;  // The last pass over the queue in which the pod had its turn.
    // Since when the master has shown room for the pod without offering it.
    std::optional<TimePoint> room_seen_since;
    TimePoint next_attempt;
    TimePoint next_eviction;
    Backoff evictions{20s, 10min};
  };

  explicit QueuedPod(TrackedPod& tracked) : tracked_(tracked) {}
  QueuedPod(const QueuedPod&) = delete;
  QueuedPod& operator=(const QueuedPod&) = delete;

  TrackedPod& tracked() { return tracked_; }
  const TrackedPod& tracked() const { return tracked_; }
  const Pod& pod() const { return *tracked_.pod(); }
  const kube::Uid& uid() const { return tracked_.uid(); }

  const Result<Demand>& demand() const { return demand_; }
  TimePoint since() const { return since_; }
  const std::string& reason() const { return reason_; }  // Why it waits, for its owner.

  // Whether some agent could take the pod if that agent were idle.
  bool is_feasible() const { return feasible_agents_ != 0; }
  // If a feasible pod is not launched by then, its owner is told what the offers lack.
  TimePoint offer_deadline() const { return offer_deadline_; }
  // Whether no agent is feasible, or the pod has passed its offer_deadline().
  bool is_unschedulable() const { return unschedulable_; }

  const std::optional<Reservation>& reservation() const { return reservation_; }
  // The node on which preemption is making room for it.
  const std::string& nominated_node() const { return nominated_node_; }
  // The node on which the pods that are served after it must leave it room, if there is one.
  const std::string& destination() const {
    if (reservation_) return reservation_->node;
    return !previous_node_.empty() ? previous_node_ : nominated_node_;
  }

  PreemptionAttempts preemption;

 private:
  friend class SchedulingQueue;

  TrackedPod& tracked_;
  Result<Demand> demand_;
  TimePoint since_;
  std::size_t feasible_agents_ = 0;  // A hash of their ids, or zero for none.
  TimePoint offer_deadline_;
  bool unschedulable_ = false;
  std::optional<std::uint64_t> first_revive_;  // It takes offers once so many REVIVEs were sent.
  std::string reason_;
  std::string reason_sent_for_;  // The pod's resourceVersion when its condition was last sent.
  std::optional<Reservation> reservation_;
  std::string previous_node_;  // Where it ran before it lost its task.
  std::string nominated_node_;
  std::string nomination_sent_;  // The node, and the pod's resourceVersion when that was sent.
};

}  // namespace minion::scheduler
