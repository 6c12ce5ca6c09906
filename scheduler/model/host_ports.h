// The ports that a pod has on its node.
#pragma once

#include "scheduler/model/pod.h"

namespace minion::scheduler {

using HostPorts = std::vector<kube::ContainerPort>;
using HostPortsPointer = std::shared_ptr<const HostPorts>;

// Null if there are none, as for most pods.
HostPortsPointer share(HostPorts ports);

// The port's hostPort, or the one that the pod's annotations give it, or zero.
int host_port_of(const kube::Pod& pod, const kube::ContainerPort& port);

// Those that the pod's spec names.
HostPorts fixed_host_ports(const kube::Pod& pod);
// Also those that the scheduler chose when it bound the pod.
HostPorts all_host_ports(const kube::Pod& pod);

// Whether the two cannot both be had on one node: by number, protocol and hostIP.
bool conflict(const kube::ContainerPort& one, const kube::ContainerPort& other);
bool conflict(const HostPorts& some, const HostPorts& others);

}  // namespace minion::scheduler
