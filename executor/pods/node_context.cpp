#include "executor/pods/node_context.h"

#include "executor/node/pod_events.h"

namespace minion::executor {
namespace {

kube::ObjectReference subject_of(const kube::Pod& pod, std::string_view container) {
  const kube::Container* spec = pod.spec.find_container(container);
  if (spec == nullptr) return {"Pod", pod.meta};
  const char* list = spec->role == kube::Container::Role::kMain        ? "containers"
                     : spec->role == kube::Container::Role::kEphemeral ? "ephemeralContainers"
                                                                       : "initContainers";
  return {"Pod", pod.meta, fmt::format("spec.{}{{{}}}", list, container)};
}

}  // namespace

void NodeContext::record_event(const kube::Pod& pod, std::string_view container,
                               std::string_view reason, std::string_view message) const {
  record_pod_event(api, subject_of(pod, container), reason, message);
}

void NodeContext::record_warning(const kube::Pod& pod, std::string_view container,
                                 std::string_view reason, std::string_view message) const {
  record_pod_warning(api, subject_of(pod, container), reason, message);
}

}  // namespace minion::executor
