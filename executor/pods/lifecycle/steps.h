// What to do next about a pod.
//
//   the sandbox -> each init container or sidecar, in turn -> the main containers
//   main containers stop, together -> the sidecars, last first -> the sandbox
//
// The answer depends only on what there is, never on what was done, so an executor that replaces
// a killed one carries on from wherever that one stopped.
#pragma once

#include "executor/pods/lifecycle/resize.h"

namespace minion::executor {

struct Steps {
  struct Start {
    ContainerIdentity identity;
    ContainerId made;  // Set when the container exists, and only needs starting.
    ContainerId pid_target;
  };
  struct Stop {
    ContainerId id;
    std::string name;
    Duration grace;
    std::string message;
    bool lost_sandbox = false;  // If so, even exit code 0 does not mean that its work is done.
  };

  std::optional<Start> start;  // One at a time, as the order of a pod's containers can matter.
  std::vector<Stop> stop;
  std::vector<ContainerId> remove;
  std::optional<ResizeStep> resize;
  bool resizing = false;  // The pod does not yet have the resources that it has been allocated.
  bool ending = false;    // Nothing of the pod starts again.
  std::optional<WallTime> sync_again;  // When the answer changes although nothing else has.
};

Steps next_steps(const PodFacts& facts);

}  // namespace minion::executor
