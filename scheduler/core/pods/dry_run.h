// Shows plugins a cluster in which some pods have been added or removed. Its destructor puts them
// all back. The pods must outlive it.
#pragma once

#include "scheduler/core/pods/tracked_pod.h"

namespace minion::scheduler {

class DryRun {
 public:
  explicit DryRun(ClusterCache& cache) : cache_(cache) {}
  DryRun(const DryRun&) = delete;
  DryRun& operator=(const DryRun&) = delete;
  ~DryRun() {
    for (TrackedPod* tracked : moved_) restore(*tracked);
  }

  // Does nothing if plugins already see the pod on some node.
  void add(TrackedPod& tracked, const NodePointer& node) {
    moved_.push_back(&tracked);
    cache_.assume(tracked.cache_entry_, tracked.pod(), node);
  }

  void remove(TrackedPod& tracked) {
    moved_.push_back(&tracked);
    cache_.hide(tracked.cache_entry_);
  }

  void restore(TrackedPod& tracked) { cache_.restore(tracked.cache_entry_); }

 private:
  ClusterCache& cache_;
  std::vector<TrackedPod*> moved_;
};

}  // namespace minion::scheduler
