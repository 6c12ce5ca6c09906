// The node's API: what the API server asks of a kubelet on behalf of kubectl, and usage figures.
// docs/node-api.md describes it.
#pragma once

#include <functional>
#include <memory>

#include "common/contract/node_file.h"
#include "common/kube/client.h"
#include "executor/runtime/runtime.h"
#include "executor/server/node_pod.h"
#include "executor/server/options.h"

namespace minion::executor::server {

class Server {
 public:
  using ListPods = std::function<std::vector<NodePod>()>;

  // What keeps it from serving is a problem, and is tried again. The references must outlive it.
  static std::unique_ptr<Server> start(const Options& options, const contract::NodeIdentity& node,
                                       kube::Client& api, Runtime& runtime, ListPods pods);
  virtual ~Server() = default;

  virtual std::string problem() const = 0;
};

}  // namespace minion::executor::server
