// Creates, changes and deletes Nodes as the core plans them, the most urgent first.
#pragma once

#include <deque>

#include "common/kube/client.h"
#include "scheduler/core/core.h"

namespace minion::scheduler {

class NodeWriter {
 public:
  // Give it a client of its own, so that a flood of writes to pods cannot hold up a cordon.
  NodeWriter(kube::Client& client, const Core& core);

  // Call this when the plans may have changed.
  void wake() { wakeup_.notify(); }

  const std::string& problem() const { return warning_.problem(); }

 private:
  // A write that has ended. It is not repeated until the watch shows a newer Node, or 2 s have
  // passed.
  struct Attempt {
    NodePointer basis;
    TimePoint repeat_at;
    std::string refusal;
  };

  Task<> run();
  void review_plans();
  void start_writes();
  Task<> write(NodePlan plan);
  Task<Result<Json>> apply(const NodePlan& plan);

  kube::Client& client_;
  const Core& core_;
  std::deque<NodePlan> backlog_;
  std::map<std::string, Attempt> attempts_;  // For the Nodes that are not yet as planned.
  log::ThrottledWarning warning_{"keeping the Nodes"};
  Wakeup wakeup_;
  std::map<std::string, Job> writes_;
  Job job_;
};

}  // namespace minion::scheduler
