#include "executor/volumes/manager/mounter.h"

namespace minion::executor {

Task<Result<>> MountContext::on_host(std::function<Result<>()> work) const {
  return in_background(loop, [socket = runtime_socket, work = std::move(work)] {
    return in_runtime_namespace(socket, work);
  });
}

Failure waiting_for(std::string what) {
  return fail(Error{std::move(what), code_of(MountError::kWaiting)});
}

}  // namespace minion::executor
