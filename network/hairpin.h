#pragma once

#include <sys/types.h>

#include "common/base/result.h"

namespace minion::network {

// Lets the bridge send a pod's packets back to that pod, as it must when a Service picks the caller
// for its backend. `pid` is a process of the pod. A pod that is on no bridge needs nothing.
Result<> allow_hairpin(pid_t pid);

}  // namespace minion::network
