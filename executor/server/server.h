// The node's API: what the API server asks of a kubelet on behalf of kubectl, and usage figures.
// docs/node-api.md describes it.
#pragma once

#include <memory>

#include "common/contract/node_file.h"
#include "common/kube/client.h"
#include "executor/runtime/runtime.h"
#include "executor/server/node_pod.h"
#include "executor/server/options.h"
#include "executor/stats/collector.h"

namespace minion::executor::server {

class Server {
 public:
  // It does not fail. If the port or a certificate cannot be used, problem() says so, and the
  // server tries again every 5 s. The references must outlive it.
  static std::unique_ptr<Server> start(const Options& options, const contract::NodeIdentity& node,
                                       kube::Client& api, Runtime& runtime, ListPods pods,
                                       FindPodDirectory pod_directory, stats::Collector& stats);
  virtual ~Server() = default;

  virtual std::string problem() const = 0;
  virtual const http::Credentials& credentials() const = 0;
};

}  // namespace minion::executor::server
