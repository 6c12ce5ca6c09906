// Gets a container's image, by its pull policy and with the credentials that its pod may use.
#pragma once

#include "executor/pods/containers/start_error.h"
#include "executor/pods/node_context.h"

namespace minion::executor {

// An image that only other pods' logins have pulled counts as absent. The references must outlive
// the task.
Task<StartResult<Image>> provide_image(const NodeContext& node, const kube::Pod& pod,
                                       const kube::Container& spec);

}  // namespace minion::executor
