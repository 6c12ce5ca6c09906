#include "executor/volumes/manager/mounter.h"

namespace minion::executor {
namespace {

kube::ObjectReference pod_of_mount(const MountRecord& mount) {
  return {"Pod", {.ns = mount.pod_namespace, .name = mount.pod_name, .uid = mount.pod}};
}

}  // namespace

Task<Result<>> MountContext::on_host(std::function<Result<>()> work) const {
  return in_background(loop, [socket = runtime_socket, work = std::move(work)] {
    return in_runtime_namespace(socket, work);
  });
}

void MountContext::record_event(const MountRecord& mount, std::string_view reason,
                                std::string_view message) const {
  log::info("pod {}/{} ({}): {}", mount.pod_namespace, mount.pod_name, mount.pod, message);
  if (api != nullptr) api->events.normal(pod_of_mount(mount), reason, message);
}

void MountContext::record_warning(const MountRecord& mount, std::string_view reason,
                                  std::string_view message) const {
  log::warning("pod {}/{} ({}): {}", mount.pod_namespace, mount.pod_name, mount.pod, message);
  if (api != nullptr) api->events.warning(pod_of_mount(mount), reason, message);
}

Failure waiting_for(std::string what) {
  return fail(Error{std::move(what), code_of(MountError::kWaiting)});
}

}  // namespace minion::executor
