#include "executor/node/pod_events.h"

namespace minion::executor {

void record_pod_event(ApiConnection* api, const kube::ObjectReference& pod, std::string_view reason,
                      std::string_view message) {
  log::info("pod {}/{} ({}): {}", pod.ns, pod.name, pod.uid, message);
  if (api != nullptr) api->events.normal(pod, reason, message);
}

void record_pod_warning(ApiConnection* api, const kube::ObjectReference& pod,
                        std::string_view reason, std::string_view message) {
  log::warning("pod {}/{} ({}): {}", pod.ns, pod.name, pod.uid, message);
  if (api != nullptr) api->events.warning(pod, reason, message);
}

}  // namespace minion::executor
