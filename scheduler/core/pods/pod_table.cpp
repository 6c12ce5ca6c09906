#include "scheduler/core/pods/pod_table.h"

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr std::size_t kPastTasksKept = 16;

bool changes_placement_of_others(const PodPointer& before, const PodPointer& after) {
  if (!before || !after) return (before ? before : after)->bound();
  return after->bound() &&
         (!before->bound() || before->meta.labels != after->meta.labels ||
          before->terminating() != after->terminating() || before->finished() != after->finished());
}

std::vector<std::string> holds_in(const contract::Placement& placement) {
  const std::string* list = find_in(placement.annotations, kHoldsAnnotation);
  return list != nullptr ? split(*list, ',') : std::vector<std::string>();
}

}  // namespace

void PodTable::update(const PodPointer& before, const PodPointer& after) {
  if (changes_placement_of_others(before, after)) rescan_.request();
  if (!after) return remove(before->meta.uid);
  TrackedPod& tracked = pods_[after->meta.uid];
  if (!tracked.pod_) tracked.first_seen_ = context_.now();
  tracked.pod_ = after;
  if (before) follow_etcd_restore(tracked, *before);
  update_cache(tracked);
  for (PodObserver* observer : observers_) observer->pod_updated(tracked, before.get());
  review_soon(after->meta.uid);
}

void PodTable::remove(const kube::Uid& uid) {
  const auto found = pods_.find(uid);
  if (found == pods_.end()) return;
  for (PodObserver* observer : observers_) observer->pod_deleted(found->second);
  cache_.assign(found->second.cache_entry_, {});
  being_read_.erase(uid);
  pods_.erase(found);
}

// Only a restore of etcd from a backup can undo a pod's binding, its end or its deletion.
void PodTable::follow_etcd_restore(TrackedPod& tracked, const Pod& before) {
  const Pod& after = *tracked.pod_;
  const bool unbound = before.bound() && !after.bound();
  if (unbound || (before.finished() && !after.finished()) ||
      (before.terminating() && !after.terminating())) {
    tracked.deleting = false;
    set_recovery(tracked, TrackedPod::Recovery::kUnchecked);
  }
  if (!unbound) return;
  // A pod that has a task is placed again only when that has ended, so it never runs twice at once.
  if (!tracked.has_task()) tracked.task_node_.clear();
  tracked.last_failure = "the API server has lost its binding";
}

void PodTable::set_task_node(TrackedPod& tracked, const std::string& node_name) {
  if (tracked.task_node_ == node_name) return;
  tracked.task_node_ = node_name;
  update_cache(tracked);
}

void PodTable::set_recovery(TrackedPod& tracked, TrackedPod::Recovery recovery) {
  tracked.recovery_ = recovery;
  if (recovery == TrackedPod::Recovery::kReading) {
    being_read_.insert(tracked.uid());
  } else {
    being_read_.erase(tracked.uid());
  }
  if (recovery == TrackedPod::Recovery::kNeedsTask) review_soon(tracked.uid());
}

TrackedPod* PodTable::take_due_for_review() {
  while (const auto uid = reviews_.take_due(context_.now())) {
    if (TrackedPod* tracked = find(*uid)) return tracked;
  }
  return nullptr;
}

void PodTable::set_task(TrackedPod& tracked, const mesos::TaskId& id,
                        const contract::Placement* placement, const std::string& node_name) {
  tracked.task_ = id;
  tracked.task_node_ = node_name;
  tracked.task_holds_.reset();
  tracked.task_ports_.reset();
  if (placement != nullptr) {
    tracked.task_holds_ = holds_in(*placement);
    tracked.task_ports_ = share(placement->ports);
  }
  update_cache(tracked);
}

void PodTable::end_task(TrackedPod& tracked, bool was_bound) {
  std::vector<mesos::TaskId>& past = tracked.past_tasks_;
  if (past.size() == kPastTasksKept) past.erase(past.begin());
  past.push_back(std::exchange(tracked.task_, {}));
  tracked.task_holds_.reset();
  tracked.task_ports_.reset();
  if (!was_bound) tracked.task_node_.clear();
  set_recovery(tracked, TrackedPod::Recovery::kUnchecked);
  update_cache(tracked);
  review_soon(tracked.uid());
}

void PodTable::set_reservation(TrackedPod& tracked, std::string node_name,
                               std::vector<std::string> holds) {
  tracked.reserved_node_ = std::move(node_name);
  tracked.reserved_holds_ = std::move(holds);
  update_cache(tracked);
}

void PodTable::update_cache(TrackedPod& tracked) {
  const Pod& pod = *tracked.pod_;
  const bool reserved = !tracked.has_task() && !tracked.reserved_node_.empty();
  const std::string& node_name =
      reserved && tracked.node_name().empty() ? tracked.reserved_node_ : tracked.node_name();
  if (pod.finished() || node_name.empty()) return cache_.assign(tracked.cache_entry_, {});

  std::vector<std::string> holds = tracked.holds();
  if (reserved) {
    holds.insert(holds.end(), tracked.reserved_holds_.begin(), tracked.reserved_holds_.end());
  }
  cache_.assign(tracked.cache_entry_, {.pod = tracked.pod_,
                                       .node_name = node_name,
                                       .counted = tracked.has_task() || pod.is_mirror(),
                                       .holds = std::move(holds),
                                       .reserved = reserved,
                                       .ports = tracked.host_ports(),
                                       .has_task = tracked.has_task()});
}

}  // namespace minion::scheduler
