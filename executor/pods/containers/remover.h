// Removes a pod's containers and sandboxes from the runtime.
#pragma once

#include <map>

#include "executor/pods/node_context.h"

namespace minion::executor {

// It takes the sandbox off the pod network first.
Task<Result<>> remove_sandbox(const NodeContext& node, ContainerId id);

class ContainerRemover {
 public:
  // `on_ended` is called after each removal. After one that failed it is called a second later.
  ContainerRemover(const NodeContext& node, Callback on_ended)
      : node_(node), on_ended_(std::move(on_ended)) {}

  // Begins to remove those of the pod's containers that `unwanted` names, unless it has already.
  void carry_out(const std::vector<ContainerId>& unwanted, const std::vector<Container>& all);

  // For a pod that outlasts its containers. Otherwise a log goes with its container.
  void set_keeps_logs(bool keeps) { keeps_logs_ = keeps; }

 private:
  Task<> remove_log(ContainerId id, kube::Uid pod);
  Task<> remove(ContainerId id, ContainerIdentity identity);

  const NodeContext& node_;
  Callback on_ended_;
  bool keeps_logs_ = false;
  log::ThrottledWarning warning_{"removing containers"};
  std::map<ContainerId, Job> removals_;
};

}  // namespace minion::executor
