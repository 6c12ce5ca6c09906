// Stops a pod's containers: preStop, then the signal, within one grace period.
#pragma once

#include <map>

#include "executor/lifecycle/steps.h"
#include "executor/pods/monitor.h"

namespace minion::executor {

using Monitors = std::map<ContainerId, Monitor>;

class Stopper {
 public:
  Stopper(const PodSite& site, Callback look_again)
      : site_(site), look_again_(std::move(look_again)), hook_deadline_(site.loop) {}

  // Call it at each look, with all that should be stopping. A deadline only ever comes nearer.
  void pursue(const kube::Pod& pod, const std::vector<Steps::Stop>& stops, Monitors& monitors,
              std::optional<WallTime> shutdown_at);

 private:
  struct Stopping {
    WallTime deadline;
    WallTime signalled_for;  // The deadline that Docker has been given.
    Job job;
  };

  Task<> signal(ContainerId id, Duration grace);

  const PodSite& site_;
  Callback look_again_;
  log::Trouble trouble_{"stopping containers"};
  Timer hook_deadline_;
  std::map<ContainerId, Stopping> stopping_;
};

}  // namespace minion::executor
