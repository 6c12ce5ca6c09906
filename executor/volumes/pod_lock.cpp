#include "executor/volumes/pod_lock.h"

#include "common/base/background.h"
#include "executor/instance/host_mounts.h"

namespace minion::executor {

PodLock::PodLock(Loop& loop, std::string runtime_socket, std::string memory_dir)
    : loop_(loop), runtime_socket_(std::move(runtime_socket)), memory_dir_(std::move(memory_dir)) {}

Task<Result<>> PodLock::run(Work work) const {
  return in_background(loop_, [shared = shared_, work = std::move(work)] {
    const std::lock_guard lock(shared->mutex);
    return shared->torn_down ? fail("the pod has ended") : work();
  });
}

Task<Result<>> PodLock::run_in_runtime_namespace(Work work) const {
  return run([socket = runtime_socket_, directory = memory_dir_, work = std::move(work)] {
    return make_directories(directory, 0700).and_then([&] {
      return in_runtime_namespace(socket, work);
    });
  });
}

Task<Result<>> PodLock::run_tear_down(Work work) const {
  return in_background(loop_, [shared = shared_, work = std::move(work)] {
    const std::lock_guard lock(shared->mutex);
    shared->torn_down = true;
    return work();
  });
}

}  // namespace minion::executor
