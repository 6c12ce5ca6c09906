// Follows the cluster's Nodes, and keeps this host's routes and rules in step with them.
#pragma once

#include "common/kube/informer.h"
#include "common/net/iptables.h"
#include "network/route_plan.h"

namespace minion::network {

class Router {
 public:
  Router(kube::Client& client, std::string node_name);

  // This node's range once the host is set up for it, or else what that waits for.
  Result<Subnet> range() const;

  // The Nodes have never been listed, and the last try failed.
  bool cut_off() const { return !nodes_.synced() && !nodes_.problem().empty(); }

  std::vector<std::string> problems() const;

 private:
  Task<> maintain_host();
  Task<> sync_host();
  std::string watch_problem() const;

  kube::Client& client_;
  const std::string node_name_;
  Result<Subnet> range_ = fail("the Nodes have not been listed yet");
  log::ThrottledWarning range_warning_{"the pod network"};
  log::ThrottledWarning route_warning_{"routing to the other nodes' pods"};
  Wakeup changed_;
  iptables::DockerDropWatch docker_drops_;
  kube::Informer<Peer> nodes_;
  Job job_;
};

}  // namespace minion::network
