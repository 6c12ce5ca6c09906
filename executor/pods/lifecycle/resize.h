// What it takes to give a running pod the resources that it has been allocated.
//
//   the pod's limits rise -> each container is changed, or restarts -> the pod's limits fall
#pragma once

#include "executor/pods/lifecycle/history.h"

namespace minion::executor {

struct ResizeStep {
  ContainerId id;
  std::string name;  // kSandboxName for the pod as a whole.
  ContainerLimits limits;

  bool operator==(const ResizeStep&) const = default;
};

std::optional<ResizeStep> next_resize_step(const PodFacts& facts, const PodHistory& history);

// Whether there is a step left, or a container that has yet to stop and so lose its old size.
bool is_resizing(const PodFacts& facts, const PodHistory& history);

// Applies the container's resizePolicy.
bool needs_restart(const kube::Container& before, const kube::Container& after);

// A running container's resources for its status: those allocated, but for any not yet in force.
kube::ResourceRequirements actual_resources(const PodFacts& facts,
                                            const ContainerHistory& container);

}  // namespace minion::executor
