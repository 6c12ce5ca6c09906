#include "executor/pods/unsupported_fields.h"

#include "executor/pods/admission.h"

namespace minion::executor {

void UnsupportedFields::check(const kube::Pod& pod) {
  const bool allow_privileged = node_.options.allow_privileged;
  std::string refusal = refusal_of(pod.spec, allow_privileged);
  if (!refusal.empty() && refusal != of_pod_)
    node_.record_warning(pod, "", kube::kUnsupported, refusal);
  of_pod_ = std::move(refusal);
  for (const auto& [name, why] : ephemeral_refusals_of(pod.spec, allow_privileged)) {
    if (of_ephemeral_.emplace(name, why).second) {
      node_.record_warning(pod, name, kube::kUnsupported, why);
    }
  }
}

}  // namespace minion::executor
