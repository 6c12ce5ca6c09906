// Makes the Nodes as the core plans them, and renews the Leases of those that run no minion.
#pragma once

#include "common/kube/client.h"
#include "scheduler/core/core.h"

namespace minion::scheduler {

class NodeKeeper {
 public:
  // The client should be its own, so that a flood of pods cannot make a node miss its heartbeats.
  NodeKeeper(kube::Client& client, const Core& core);

  // The plans may have changed.
  void wake() { wakeup_.notify(); }

  const std::string& problem() const { return trouble_.problem(); }

 private:
  Task<> run();
  Task<Result<Json>> apply(const NodePlan& plan);

  kube::Client& client_;
  const Core& core_;
  std::map<kube::Uid, TimePoint> renewed_;
  log::Trouble trouble_{"keeping the Nodes"};
  Wakeup wakeup_;
  Job job_;
};

}  // namespace minion::scheduler
