// ROOT/node.json: which node this minion is. Under Mesos the executor learns that from its first
// task, and leaves it here for the proxy and for its own successors.
#pragma once

#include <optional>
#include <string>

#include "common/base/result.h"

namespace minion::contract {

constexpr const char* kNodeFile = "/node.json";

// An agent's host name, changed as little as makes it a valid node name. It may come out empty.
std::string node_name_for(std::string_view hostname);

struct NodeIdentity {
  std::string name;
  std::string ip;
  std::optional<std::string> mesos_ports;  // Those that the agent gives to tasks, if it has said.
  std::string kubeconfig;  // The path of the one that the scheduler has issued, if it has.

  bool operator==(const NodeIdentity&) const = default;
};

Result<> write_node_file(const std::string& root_dir, const NodeIdentity& node);

// Gives nothing until it has been written.
Result<std::optional<NodeIdentity>> read_node_file(const std::string& root_dir);

}  // namespace minion::contract
