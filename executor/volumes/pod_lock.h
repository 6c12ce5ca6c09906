// Runs the blocking work on one pod's files in the background, one piece at a time.
#pragma once

#include <mutex>

#include "common/base/task.h"

namespace minion::executor {

class PodLock {
 public:
  using Work = std::function<Result<>()>;

  // `memory_dir` is the pod's.
  PodLock(Loop& loop, std::string runtime_socket, std::string memory_dir);

  Task<Result<>> run(Work work) const;
  Task<Result<>> run_in_runtime_namespace(Work work) const;
  // Cancelling does not stop work in the background, so after this the other two do nothing.
  Task<Result<>> run_tear_down(Work work) const;

  const std::string& runtime_socket() const { return runtime_socket_; }

 private:
  struct Shared {
    std::mutex mutex;
    bool torn_down = false;
  };

  Loop& loop_;
  std::string runtime_socket_;
  std::string memory_dir_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace minion::executor
