// The address and ports at which the scheduler's slices list one pod of a Service.
#pragma once

#include <set>

#include "scheduler/model/pod.h"
#include "scheduler/model/service.h"

namespace minion::scheduler {

struct Backend {
  struct Port {
    const Service::Port* service_port = nullptr;
    int container_port = 0;
    int number = 0;  // At the backend's address.
  };

  const Pod* pod = nullptr;
  std::string zone;
  std::vector<Port> ports;  // Empty if the pod is left out.
  bool at_pod_address = false;
  // If this is set, nodes of that address space may go to the pod's own address instead.
  std::string address_space;

  const std::string& address() const {
    return at_pod_address ? pod->status.pod_ip : pod->status.host_ip;
  }
};

// A pod is listed at its host ports. While the networks are `mixed`, one that lacks them is listed
// at its own address, if other nodes can reach that. `node` may be null. What is left out is
// explained in `warnings`.
Backend backend_of(const Service& service, const Pod& pod, const Node* node, bool mixed,
                   std::set<std::string>& warnings);

}  // namespace minion::scheduler
