// The node's client of the API server, with the watches and writers that use it.
#pragma once

#include "common/kube/events.h"
#include "executor/node/held_pods.h"
#include "executor/node/node_reporter.h"
#include "executor/pods/config/api_inputs.h"
#include "executor/pods/config/pod_checkpoints.h"
#include "executor/pods/status/mirror_pods.h"

namespace minion::executor {

class ApiConnection {
 public:
  // `on_change` is called when the node or a pod that is bound to it has changed.
  ApiConnection(Loop& loop, kube::Config config, const http::MakeTransport& make_transport,
                const NodeFacts& node, const std::string& memory_dir, const Callback& on_change);

  // Whether pods may start. That takes the Services too, which go into containers' variables.
  bool synced() const {
    return pods.synced() && inputs.services().synced() && reporter.node_is_ours();
  }
  const std::string& problem() const {
    return pods.problem().empty() ? inputs.services().problem() : pods.problem();
  }

  // The pods that an earlier executor was running, for use while the API server does not answer. It
  // is empty for the first seconds, in which the server may say which are still wanted, and once
  // synced().
  std::vector<PodPointer> checkpointed_pods();

  kube::Client client;
  PodCheckpoints checkpoints;
  kube::Informer<kube::Pod> pods;
  ApiInputs inputs;
  kube::EventRecorder events;
  HeldPods held_pods;
  NodeReporter reporter;
  MirrorPods mirrors;
  log::ThrottledWarning pod_writes{"updating pods"};

 private:
  void read_checkpoints(const std::string& node_name);

  std::vector<PodPointer> checkpointed_;
  Timer first_list_timeout_;
};

}  // namespace minion::executor
