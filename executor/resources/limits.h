// The limits that the runtime gives a container and a pod. No I/O.
#pragma once

#include <string>

#include "common/contract/resources.h"
#include "executor/runtime/types.h"

namespace minion::executor {

ContainerLimits limits_of(const kube::PodSpec& pod, const kube::Container& container,
                          const contract::Defaults& defaults);

// They leave room for the pod's sandbox.
ContainerLimits limits_of(const kube::PodSpec& pod, const contract::Defaults& defaults);

// Says which limits the container has that its pod does not ask for, and why. Empty if it has none.
std::string explain_default_limits(const kube::PodSpec& pod, const kube::Container& container,
                                   const contract::Defaults& defaults);

}  // namespace minion::executor
