// Keeps a running pod's projected volumes current, and its tokens valid.
#pragma once

#include "executor/pods/node_context.h"
#include "executor/volumes/pod_volumes.h"

namespace minion::executor {

class VolumeRefresher {
 public:
  // It refreshes at once, since anything may have changed while no executor ran.
  VolumeRefresher(const NodeContext& node, PodVolumes& volumes,
                  std::function<PodContext()> context);

  // Says that something which the volumes show has changed.
  void outdate();

 private:
  Task<> run();

  const NodeContext& node_;
  PodVolumes& volumes_;
  std::function<PodContext()> context_;
  bool outdated_ = false;
  Wakeup wakeup_;
  Job job_;
};

}  // namespace minion::executor
