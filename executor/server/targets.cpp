#include "executor/server/targets.h"

#include "common/base/strings.h"

namespace minion::executor::server {
namespace {

using Kind = kube::ContainerState::Kind;

// `status_id` is "docker://ID".
Chosen chosen(const kube::Container& spec, const std::string& status_id) {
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

Result<NodePod> choose_pod(const std::vector<NodePod>& pods, const Target& target) {
  // The one in the API server comes first, since that is what the caller was given access to.
  const auto rank = [](const NodePod& pod) {
    return std::pair(!pod.api_uid.str().empty(), !pod.stopping);
  };
  const NodePod* best = nullptr;
  for (const NodePod& candidate : pods) {
    const kube::Meta& meta = candidate.pod->meta;
    if (meta.ns != target.pod_namespace || meta.name != target.pod) continue;
    if (!target.uid.empty() && target.uid != meta.uid.str() &&
        target.uid != candidate.api_uid.str()) {
      continue;
    }
    if (best == nullptr || rank(candidate) > rank(*best)) best = &candidate;
  }
  if (best != nullptr) return *best;
  return refusal(404, fmt::format("pod \"{}\" does not exist on this node", printable(target.pod)));
}

Result<Chosen> choose_log(const NodePod& pod, const std::string& container, bool previous) {
  const kube::Container* spec = pod.pod->spec.find_container(container);
  if (spec == nullptr) return refusal(404, "there is no " + describe(pod, container));
  const kube::ContainerStatus* status = pod.status.find_container(container);
  if (status == nullptr) return refusal(400, describe(pod, container) + " is not available");

  const std::string last = status->last_state ? status->last_state->container_id : "";
  const bool waiting = status->state.kind == Kind::kWaiting;
  const std::string& id = previous || waiting ? last : status->container_id;
  if (!id.empty()) return chosen(*spec, id);
  if (previous) {
    return refusal(400, fmt::format("previous terminated {} not found", describe(pod, container)));
  }
  if (!waiting) return refusal(400, describe(pod, container) + " is terminated");
  return refusal(400, fmt::format("{} is waiting to start: {}", describe(pod, container),
                                  why_waiting(status->state.reason)));
}

Result<Chosen> choose_running(const NodePod& pod, const std::string& container) {
  const kube::Container* spec = pod.pod->spec.find_container(container);
  if (spec == nullptr) return refusal(404, "there is no " + describe(pod, container));
  const kube::ContainerStatus* status = pod.status.find_container(container);
  if (status != nullptr && status->state.kind == Kind::kRunning) {
    return chosen(*spec, status->container_id);
  }
  return refusal(400, fmt::format("container not found (\"{}\"): it is not running", container));
}

}  // namespace minion::executor::server
