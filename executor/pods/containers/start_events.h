// Records the failure of a start as a kubelet does, and returns it as a StartError.
#pragma once

#include "executor/pods/containers/start_error.h"
#include "executor/pods/node_context.h"

namespace minion::executor {

tl::unexpected<StartError> fail_sandbox(const NodeContext& node, const kube::Pod& pod,
                                        const Error& cause);
tl::unexpected<StartError> fail_container(const NodeContext& node, const kube::Pod& pod,
                                          std::string_view container, std::string reason,
                                          const Error& cause);
// Records two events: the error's message under `event_reason`, and then the error's reason.
tl::unexpected<StartError> fail_image(const NodeContext& node, const kube::Pod& pod,
                                      std::string_view container, std::string_view event_reason,
                                      StartError error);

}  // namespace minion::executor
