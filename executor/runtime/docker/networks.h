// The Docker networks that sandboxes join. docs/pod-networks.md is their manual.
#pragma once

#include "executor/runtime/docker/engine.h"

namespace minion::executor::docker {

class Networks {
 public:
  explicit Networks(Engine& engine) : engine_(engine) {}

  // Returns Docker's name for a value of --pod-network, and tells the proxy of a named bridge.
  Task<Result<std::string>> find(std::string choice);

  // The routed network is one that Minion makes. Calls of the second must not overlap, since Docker
  // would make two networks of the same name.
  Task<Result<std::optional<Subnet>>> routed_range();
  Task<Result<>> set_routed_range(Subnet range);

 private:
  Task<Result<>> announce_named(std::string name);
  Task<Result<std::optional<api::Network>>> find_routed();
  Task<Result<>> remove_routed(api::Network old, Subnet new_range);

  Engine& engine_;
};

}  // namespace minion::executor::docker
