// Gets a container's image, by its pull policy and with the credentials that its pod may use.
#pragma once

#include "executor/pods/containers/start_error.h"
#include "executor/pods/node_context.h"

namespace minion::executor {

// A pull tries the matching logins in the pod's imagePullSecrets and then the host's, or else no
// login. A source of logins that cannot be read is only a warning, since the image may not need it.
// The references must outlive the task.
Task<StartResult<Image>> provide_image(const NodeContext& node, const kube::Pod& pod,
                                       const kube::Container& spec);

}  // namespace minion::executor
