// Finds the pod and the container that a request names. No I/O.
#pragma once

#include <vector>

#include "executor/runtime/types.h"
#include "executor/server/node_pod.h"
#include "executor/server/routes.h"

namespace minion::executor::server {

// A pod that is stopping may have the same name as a new one. The new one is meant, unless the
// request has a UID.
http::OrRefusal<NodePod> find_pod(const std::vector<NodePod>& pods, const PathParams& params);

struct TargetContainer {
  ContainerId id;
  bool tty = false;
  bool open_stdin = false;
};

// These refuse in the kubelet's words, which clients look for.
http::OrRefusal<TargetContainer> find_log_container(const NodePod& pod,
                                                    const std::string& container, bool previous);
http::OrRefusal<TargetContainer> find_running_container(const NodePod& pod,
                                                        const std::string& container);

}  // namespace minion::executor::server
