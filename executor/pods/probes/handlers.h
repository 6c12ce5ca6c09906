// Carries out the action of a probe or a hook, without blocking.
#pragma once

#include "executor/pods/node_context.h"

namespace minion::executor {

struct ActionTarget {
  const kube::Container& spec;
  ContainerId id;
  std::string pod_ip;
};

struct ActionResult {
  // A hook takes any HTTP answer for a success. kUnknown is no fault of the container's: Docker is
  // away, or the probe cannot be made.
  enum class Kind { kSuccess, kBadStatus, kFailure, kUnknown };
  Kind kind = Kind::kSuccess;
  std::string message;
};

enum class ActionPurpose { kProbe, kHook };

// `target` and `action` must outlive it.
Task<ActionResult> perform(const NodeContext& node, const ActionTarget& target,
                           const kube::Action& action, ActionPurpose purpose, Duration timeout);

}  // namespace minion::executor
