// The items of /pods. No I/O.
#pragma once

#include "executor/server/node_pod.h"

namespace minion::executor::server {

// The pod's metadata and status, and from its spec the node, images, ports and resources. Commands
// and environments, which may hold secrets, are left out.
Json encode_pod(const NodePod& pod);

}  // namespace minion::executor::server
