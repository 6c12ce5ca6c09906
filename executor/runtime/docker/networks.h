// Docker's own networks, which pods join unless Minion or CNI gives them their links.
#pragma once

#include "executor/runtime/docker/engine.h"

namespace minion::executor::docker {

// Checks that Docker has the network, and tells the proxy of its bridge.
Task<Result<>> announce_network(Engine& engine, std::string name);

// The first release made a network for --pod-network=routed. Its route would capture the range if
// that passed to another node, so this removes it once the last pod has left it.
Task<Result<>> remove_unused_routed_network(api::Client& docker);

}  // namespace minion::executor::docker
