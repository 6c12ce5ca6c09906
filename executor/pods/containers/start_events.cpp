#include "executor/pods/containers/start_events.h"

namespace minion::executor {

tl::unexpected<StartError> fail_sandbox(const NodeContext& node, const kube::Pod& pod,
                                        const Error& cause) {
  node.record_warning(pod, "", "FailedCreatePodSandBox",
                      "Failed to create pod sandbox: " + cause.message);
  return tl::unexpected(StartError{.message = cause.message, .may_lack_input = true});
}

tl::unexpected<StartError> fail_container(const NodeContext& node, const kube::Pod& pod,
                                          std::string_view container, std::string reason,
                                          const Error& cause) {
  node.record_warning(pod, container, "Failed", "Error: " + cause.message);
  return tl::unexpected(StartError{std::move(reason), cause.message});
}

tl::unexpected<StartError> fail_image(const NodeContext& node, const kube::Pod& pod,
                                      std::string_view container, std::string_view event_reason,
                                      StartError error) {
  node.record_warning(pod, container, event_reason, error.message);
  node.record_warning(pod, container, "Failed", "Error: " + error.reason);
  return tl::unexpected(std::move(error));
}

}  // namespace minion::executor
