// The last step of a node's upgrade: its new minion must say that the pod network works there.
#pragma once

#include "scheduler/commands/operation.h"

namespace minion::scheduler {

// The minion's words, if the Node says that its pod network does not work.
std::optional<std::string> network_failure_of(const Node& node);

class NetworkWaiter {
 public:
  explicit NetworkWaiter(Operation& operation) : operation_(operation) {}

  // Succeeds at once for a node that has no minion. `on_waiting` is called if the answer is slow.
  Task<Result<>> wait(std::string node_name, TimePoint deadline, Callback on_waiting);

 private:
  Operation& operation_;
  bool program_is_silent_ = false;  // It is of the first release, which sets no such condition.
};

}  // namespace minion::scheduler
