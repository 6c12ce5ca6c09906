#pragma once

#include "executor/pods/lifecycle/facts.h"

namespace minion::executor {

// The pod's status, in a kubelet's words. Its phase is terminal only once nothing of it runs.
kube::PodStatus describe_pod(const PodFacts& facts);

}  // namespace minion::executor
