// Stops a pod's containers: first the preStop hook and then the signal, within one grace period.
#pragma once

#include <map>

#include "executor/pods/lifecycle/steps.h"
#include "executor/pods/probes/pod_probers.h"

namespace minion::executor {

class ContainerStopper {
 public:
  // `sync_again` is called when a stop has ended, or a hook has run out of time.
  ContainerStopper(const NodeContext& node, Journal& journal, PodProbers& probers,
                   Callback sync_again)
      : node_(node),
        journal_(journal),
        probers_(probers),
        sync_again_(std::move(sync_again)),
        hook_deadline_(node.loop) {}

  // Call it at each sync, with all that should be stopping. A deadline only ever comes nearer.
  void carry_out(const kube::Pod& pod, const std::vector<Steps::Stop>& stops,
                 std::optional<WallTime> shutdown_at);
  bool is_stopping() const { return !stopping_.empty(); }

 private:
  struct Stopping {
    WallTime deadline;
    WallTime signalled_for;  // The deadline that the runtime has been given.
    Job job;
  };

  Task<> signal(ContainerId id, Duration grace);

  const NodeContext& node_;
  Journal& journal_;
  PodProbers& probers_;
  Callback sync_again_;
  log::ThrottledWarning warning_{"stopping containers"};
  Timer hook_deadline_;
  std::map<ContainerId, Stopping> stopping_;
};

}  // namespace minion::executor
