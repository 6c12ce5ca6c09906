// Gets the network that --pod-network chooses ready for a sandbox. Only the routed network needs
// anything here: the runtime must have the Node's podCIDR, and the host its routes and rules.
#pragma once

#include <memory>

#include "common/base/semaphore.h"
#include "common/kube/client.h"
#include "executor/runtime/sandboxes.h"

namespace minion::network {
class Router;
}  // namespace minion::network

namespace minion::executor {

class PodNetwork {
 public:
  // `api` may be null, unless the network is the routed one.
  PodNetwork(Sandboxes& sandboxes, std::string_view choice, kube::Client* api,
             const std::string& node_name);
  ~PodNetwork();

  Task<Result<>> prepare();

  // An empty string in the list stands for no problem.
  std::vector<std::string> problems() const;

 private:
  Task<Result<>> prepare_routed();

  Sandboxes& sandboxes_;
  kube::Client* api_;
  std::unique_ptr<network::Router> router_;
  Semaphore one_call_{1};
};

}  // namespace minion::executor
