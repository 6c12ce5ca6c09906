// Stops a pod's containers: preStop, then the signal, within one grace period.
#pragma once

#include <map>

#include "executor/pods/lifecycle/steps.h"
#include "executor/pods/probes/prober.h"

namespace minion::executor {

using Probers = std::map<ContainerId, Prober>;

class ContainerStopper {
 public:
  ContainerStopper(const NodeContext& node, Callback sync_again)
      : node_(node), sync_again_(std::move(sync_again)), hook_deadline_(node.loop) {}

  // Call it at each look, with all that should be stopping. A deadline only ever comes nearer.
  void pursue(const kube::Pod& pod, const std::vector<Steps::Stop>& stops, Probers& monitors,
              std::optional<WallTime> shutdown_at);

 private:
  struct Stopping {
    WallTime deadline;
    WallTime signalled_for;  // The deadline that Docker has been given.
    Job job;
  };

  Task<> signal(ContainerId id, Duration grace);

  const NodeContext& node_;
  Callback sync_again_;
  log::Trouble trouble_{"stopping containers"};
  Timer hook_deadline_;
  std::map<ContainerId, Stopping> stopping_;
};

}  // namespace minion::executor
