// Pulls an image with the credentials that a pod may use.
#pragma once

#include "executor/pods/node_context.h"

namespace minion::executor {

// Tries those of its imagePullSecrets that match and then the host's, or else none. A source that
// cannot be read is a warning, since the image may not need it. `pod` must outlive the task.
Task<Result<>> pull_for_pod(const NodeContext& node, const kube::Pod& pod, std::string image);

}  // namespace minion::executor
