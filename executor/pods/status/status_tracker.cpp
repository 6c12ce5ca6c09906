#include "executor/pods/status/status_tracker.h"

#include "executor/pods/lifecycle/history.h"
#include "executor/pods/lifecycle/status.h"

namespace minion::executor {

StatusTracker::StatusTracker(const NodeContext& node, const DesiredPod& desired,
                             Callback on_written)
    : node_(node) {
  // A mirror's status is not taken over. It may be that of an earlier minion's run of the manifest.
  if (!desired.is_static && desired.api_copy) status_ = desired.api_copy->status;
  if (desired.checkpointed) status_ = desired.pod->status;
  // A pod that has failed with no container statuses was rejected, and never ran.
  is_final_ = is_terminal() && status_.containers.empty();
  if (node.api != nullptr) {
    writer_.emplace(node.api->client, node.api->pod_writes, std::move(on_written));
  }
}

void StatusTracker::update(const PodFacts& facts) {
  if (is_final_) return;
  kube::PodStatus next = describe_pod(facts);
  record_changes(facts.pod, next);
  status_ = std::move(next);
}

void StatusTracker::adopt_if_terminal(const kube::PodStatus& stored) {
  if (kube::is_terminal(stored.phase) && !is_terminal()) status_ = stored;
}

void StatusTracker::reject(const kube::Pod& pod, const std::string& reason,
                           const std::string& message) {
  node_.record_warning(pod, "", reason, message);
  status_ = {.phase = kube::Phase::kFailed,
             .reason = reason,
             .message = "Pod was rejected: " + message,
             .start_time = whole_seconds(node_.loop.wall_time()),
             .observed_generation = pod.meta.generation};
  is_final_ = true;
}

void StatusTracker::write(StatusWriter::Wanted wanted) {
  if (writer_) writer_->want(std::move(wanted));
}

void StatusTracker::record_changes(const kube::Pod& pod, const kube::PodStatus& next) const {
  for (const kube::ContainerStatus& container : next.containers) {
    const kube::ContainerStatus* before = status_.find_container(container.name);
    if (before != nullptr && before->state.reason == container.state.reason) continue;
    if (container.state.reason == kCrashLoopBackOff) {
      node_.record_warning(pod, container.name, "BackOff",
                           fmt::format("Back-off restarting failed container {} in pod {}_{}({})",
                                       container.name, pod.meta.name, pod.meta.ns, pod.meta.uid));
    } else if (container.state.reason == kImagePullBackOff) {
      node_.record_event(pod, container.name, "BackOff",
                         fmt::format("Back-off pulling image \"{}\"", container.image));
      node_.record_warning(pod, container.name, "Failed", "Error: " + container.state.reason);
    }
  }
  if (next.reason != status_.reason && next.reason == kDeadlineExceeded) {
    node_.record_event(pod, "", next.reason, next.message);
  }
  if (next.phase != status_.phase && !pod.spec.containers.empty()) {
    log::info("pod {} ({}): {}", pod.meta.key(), pod.meta.uid, to_string(next.phase));
  }
}

}  // namespace minion::executor
