// Joins a host that runs no pod to the pod network.
#pragma once

#include "network/mesh.h"

namespace minion::network {

class Gateway {
 public:
  Gateway(Loop& loop, kube::Config config, std::string name, Ipv4 ip, Port tunnel_port);

 private:
  Task<> keep_lease();
  Task<Result<std::string>> claim_lease();

  kube::Client client_;
  const std::string name_;
  Mesh::Self self_;
  log::ThrottledWarning warning_{"claiming an address on the pod network"};
  std::optional<Mesh> mesh_;
  Job job_;
};

}  // namespace minion::network
