// The pod network of a real host, in whichever mode --pod-network chooses.
#pragma once

#include "executor/instance/instance.h"
#include "executor/network/options.h"
#include "executor/network/pod_network.h"

namespace minion::executor {

// It finds the sandboxes that are attached, in any mode, and changes nothing until join().
Result<std::unique_ptr<PodNetwork>> open_host_network(Loop& loop, NetworkOptions options,
                                                      Instance instance);

}  // namespace minion::executor
