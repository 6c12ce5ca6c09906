// The termination messages of a pod's exited containers.
#pragma once

#include <map>

#include "executor/pods/node_context.h"
#include "executor/volumes/pod_volumes.h"

namespace minion::executor {

class TerminationMessages {
 public:
  TerminationMessages(const NodeContext& node, const PodVolumes& volumes, Callback on_gathered)
      : node_(node), volumes_(volumes), on_gathered_(std::move(on_gathered)) {}

  // Says whether messages() covers all of these. If not, `on_gathered` is called when it does.
  bool gather(const kube::PodSpec& pod, const std::vector<Container>& containers);
  const std::map<ContainerId, std::string>& messages() const { return messages_; }

 private:
  Task<> take_from_log(ContainerId id, bool tty);

  const NodeContext& node_;
  const PodVolumes& volumes_;
  Callback on_gathered_;
  std::map<ContainerId, std::string> messages_;
  Job reading_;
};

}  // namespace minion::executor
