// The Docker network that pods join. docs/pod-networks.md is its manual.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "common/base/semaphore.h"
#include "common/docker/client.h"
#include "network/router.h"

namespace minion::network {

class PodNetwork {
 public:
  struct Setup {
    std::string choice;  // The value of --pod-network.
    std::string docker_socket;
    std::string runtime_dir;
    std::string node_name;
    kube::Client* api = nullptr;  // The routed network needs one.
    std::function<bool(const std::string& container)> is_ours;
  };

  PodNetwork(Loop& loop, Setup setup);

  // Makes it ready for one more pod, and gives its name in Docker.
  Task<Result<std::string>> provide();

  // Some may be empty.
  std::vector<std::string> problems() const;

 private:
  Task<Result<>> find_named();
  Task<Result<>> provide_routed();
  Task<Result<>> replace_routed(std::optional<docker::Network> old, Subnet range);

  Loop& loop_;
  const Setup setup_;
  docker::Client docker_;
  std::optional<docker::Info> engine_;  // Unset after a failure, since Docker may have changed.
  std::unique_ptr<Router> router_;
  Semaphore one_call_{1};
};

}  // namespace minion::network
