// The pods that have host ports, by their node.
#pragma once

#include <span>
#include <unordered_map>

#include "scheduler/model/host_ports.h"

namespace minion::scheduler {

struct PortUser {
  const Pod* pod = nullptr;
  const HostPorts* ports = nullptr;
  bool has_task = false;  // Then Mesos keeps those of the ports that are in its ranges.

  // Whether it has the ports, or is to get them back. Otherwise it only waits for them.
  bool is_admitted() const { return has_task || pod->is_mirror() || pod->has_run(); }
  bool has_number(int host_port) const;
};

class PortUsers {
 public:
  std::span<const PortUser> on(const std::string& node_name) const;

  // The pod and its ports must exist until it is removed.
  void add(const std::string& node_name, PortUser user) { users_[node_name].push_back(user); }
  void remove(const std::string& node_name, const Pod& pod);

 private:
  std::unordered_map<std::string, std::vector<PortUser>> users_;
};

}  // namespace minion::scheduler
