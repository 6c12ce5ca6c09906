// Runs the handler of a probe or a hook: a command, an HTTP request, a TCP connection, a gRPC call
// or a sleep.
#pragma once

#include "executor/pods/node_context.h"

namespace minion::executor {

struct HandlerTarget {
  const kube::Container& spec;
  ContainerId id;
  std::string pod_ip;
};

struct HandlerResult {
  // A hook takes any HTTP answer for a success. kUnknown is no fault of the container's: the
  // runtime is away, or the probe cannot be made.
  enum class Kind { kSuccess, kBadStatus, kFailure, kUnknown };
  Kind kind = Kind::kSuccess;
  std::string message;
  bool answered_without_tls = false;  // An HTTPS request has reached a plain HTTP server.
};

enum class HandlerPurpose { kProbe, kHook };

// `target` and `action` must outlive it.
Task<HandlerResult> run_handler(const NodeContext& node, const HandlerTarget& target,
                                const kube::Action& action, HandlerPurpose purpose,
                                Duration timeout);

}  // namespace minion::executor
