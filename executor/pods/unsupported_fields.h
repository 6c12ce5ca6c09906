// What this node refuses in one pod's spec. Each refusal is recorded as an event once.
#pragma once

#include "executor/pods/node_context.h"

namespace minion::executor {

class UnsupportedFields {
 public:
  explicit UnsupportedFields(const NodeContext& node) : node_(node) {}

  // Call it whenever the spec may have changed.
  void check(const kube::Pod& pod);

  // Why no container of the pod may start, or an empty string.
  const std::string& of_pod() const { return of_pod_; }
  // The same for each ephemeral container that is refused, by its name.
  const StringMap& of_ephemeral_containers() const { return of_ephemeral_; }

 private:
  const NodeContext& node_;
  std::string of_pod_;
  StringMap of_ephemeral_;
};

}  // namespace minion::executor
