// The items of /pods. No I/O.
#pragma once

#include "executor/server/node_pod.h"

namespace minion::executor::server {

// Its metadata and status, and of its spec what says where it runs and what it takes. Commands and
// environments, which may hold secrets, are left out.
Json encode_pod(const NodePod& pod);

}  // namespace minion::executor::server
