// Evicts a pod when one of its emptyDir volumes on disk grows beyond its sizeLimit.
#pragma once

#include "executor/pods/lifecycle/facts.h"
#include "executor/pods/node_context.h"
#include "executor/volumes/pod_volumes.h"

namespace minion::executor {

class EmptyDirMonitor {
 public:
  EmptyDirMonitor(const NodeContext& node, PodVolumes& volumes, Callback on_eviction)
      : node_(node), volumes_(volumes), on_eviction_(std::move(on_eviction)) {}

  void start(PodPointer pod) { job_ = Job(node_.loop, measure_until_over_limit(std::move(pod))); }
  void stop() { job_.cancel(); }

  const std::optional<StopRequest>& eviction() const { return eviction_; }

 private:
  Task<> measure_until_over_limit(PodPointer pod);

  const NodeContext& node_;
  PodVolumes& volumes_;
  Callback on_eviction_;
  std::optional<StopRequest> eviction_;
  Job job_;
};

}  // namespace minion::executor
