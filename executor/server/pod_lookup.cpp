#include "executor/server/pod_lookup.h"

#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

using Kind = kube::ContainerState::Kind;

// `status_id` is "RUNTIME://ID".
TargetContainer to_target(const kube::Container& spec, const std::string& status_id) {
  return {ContainerId(status_id.substr(status_id.rfind('/') + 1)), spec.tty, spec.open_stdin};
}

std::string describe(const NodePod& pod, const std::string& container) {
  return fmt::format("container \"{}\" in pod \"{}\"", printable(container), pod.pod->meta.name);
}

std::string why_waiting(const std::string& reason) {
  if (reason == "ErrImagePull") return "image can't be pulled";
  if (reason == "ImagePullBackOff") return "trying and failing to pull image";
  return reason.empty() ? "no logs yet" : reason;
}

}  // namespace

http::OrRefusal<NodePod> find_pod(const std::vector<NodePod>& pods, const PathParams& params) {
  // A pod that the API server shows ranks first, since the caller was given access to that one.
  const auto rank = [](const NodePod& pod) {
    return std::pair(!pod.api_uid.str().empty(), !pod.stopping);
  };
  const NodePod* best = nullptr;
  for (const NodePod& candidate : pods) {
    const kube::Meta& meta = candidate.pod->meta;
    if (meta.ns != params.pod_namespace || meta.name != params.pod) continue;
    if (!params.uid.empty() && params.uid != meta.uid.str() &&
        params.uid != candidate.api_uid.str()) {
      continue;
    }
    if (best == nullptr || rank(candidate) > rank(*best)) best = &candidate;
  }
  if (best != nullptr) return *best;
  return http::refuse(http::kNotFound, "pod \"{}\" does not exist on this node",
                      printable(params.pod));
}

http::OrRefusal<TargetContainer> find_log_container(const NodePod& pod,
                                                    const std::string& container, bool previous) {
  const kube::Container* spec = pod.pod->spec.find_container(container);
  if (spec == nullptr)
    return http::refuse(http::kNotFound, "there is no {}", describe(pod, container));
  const kube::ContainerStatus* status = pod.status.find_container(container);
  if (status == nullptr)
    return http::refuse(http::kBadRequest, "{} is not available", describe(pod, container));

  const std::string last = status->last_state ? status->last_state->container_id : "";
  const bool waiting = status->state.kind == Kind::kWaiting;
  const std::string& id = previous || waiting ? last : status->container_id;
  if (!id.empty()) return to_target(*spec, id);
  if (previous) {
    return http::refuse(http::kBadRequest, "previous terminated {} not found",
                        describe(pod, container));
  }
  if (!waiting)
    return http::refuse(http::kBadRequest, "{} is terminated", describe(pod, container));
  return http::refuse(http::kBadRequest, "{} is waiting to start: {}", describe(pod, container),
                      why_waiting(status->state.reason));
}

http::OrRefusal<TargetContainer> find_running_container(const NodePod& pod,
                                                        const std::string& container) {
  const kube::Container* spec = pod.pod->spec.find_container(container);
  if (spec == nullptr)
    return http::refuse(http::kNotFound, "there is no {}", describe(pod, container));
  const kube::ContainerStatus* status = pod.status.find_container(container);
  if (status != nullptr && status->state.kind == Kind::kRunning) {
    return to_target(*spec, status->container_id);
  }
  return http::refuse(http::kBadRequest, "container not found (\"{}\"): it is not running",
                      container);
}

}  // namespace minion::executor::server
