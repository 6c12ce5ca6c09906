#include "executor/pods/admission.h"

#include "common/base/strings.h"

namespace minion::executor {

std::string refusal_of(const kube::PodSpec& pod, bool allow_privileged) {
  if (!pod.unsupported_fields.empty()) {
    return fmt::format("Minion does not support {}; the pod can run only without that",
                       join(pod.unsupported_fields, ", "));
  }
  for (const kube::Container& container : pod.containers) {
    if (!container.security.privileged || allow_privileged) continue;
    return fmt::format(
        "container {} has securityContext.privileged, and this node has no --allow-privileged",
        container.name);
  }
  return "";
}

Result<> check_user(const kube::SecurityContext& security, const Image& image) {
  if (!security.run_as_non_root) return {};
  if (security.run_as_user == 0) return fail("container's runAsUser breaks non-root policy");
  if (security.run_as_user) return {};
  const std::string user = image.user.substr(0, image.user.find(':'));
  const auto number = user.empty() ? 0 : parse_integer(user);
  if (number == 0) return fail("container has runAsNonRoot and image will run as root");
  if (number) return {};
  return fail(
      "container has runAsNonRoot and image has non-numeric user ({}), cannot verify user is "
      "non-root",
      user);
}

}  // namespace minion::executor
