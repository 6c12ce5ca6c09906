// What the scheduler, the executors, the proxies and the gateways tell each other about the pod
// network. docs/pod-networks.md is its manual.
#pragma once

#include <string_view>

namespace minion::contract {

// The values of --pod-network. Any other names a Docker network.
constexpr std::string_view kOverlayNetwork = "overlay";
constexpr std::string_view kRoutedNetwork = "routed";
constexpr std::string_view kCniNetwork = "cni";
constexpr std::string_view kBridgeNetwork = "bridge";  // Docker's own name for it.

// On a flat network Minion itself gives each pod an address in its Node's range, and routes it.
constexpr bool is_flat(std::string_view network) {
  return network == kOverlayNetwork || network == kRoutedNetwork;
}

// Nodes reach the addresses of each other's pods if they have the same address space. The result
// is empty for Docker's bridge, whose addresses mean nothing on another node.
constexpr std::string_view address_space_of(std::string_view network) {
  return is_flat(network) ? "flat" : network == kBridgeNetwork ? "" : network;
}

// On a flat network, the host's end of each pod's link has a name that begins with this.
constexpr std::string_view kPodLinkPrefix = "minion_";

// On a Node while a minion runs there: its --pod-network. The scheduler writes it on its own Nodes,
// and a minion without Mesos on its Node.
constexpr std::string_view kPodNetworkAnnotation = "k8s.mesosphere.io/podNetwork";

// On a Node to which the controller manager has given no podCIDR: the range that the scheduler has
// allocated. It wins over a podCIDR that comes later, since pods may have addresses in it.
constexpr std::string_view kPodRangeAnnotation = "k8s.mesosphere.io/podCIDR";

// A condition that a minion sets on its Node, on any network, once it has set the host up and has
// tried its peers. A minion of the first release sets none.
constexpr const char* kPodNetworkCondition = "PodNetworkReady";
// The reasons of a false one. With the first, no pod can get an address on the node.
constexpr const char* kNetworkSetupFailed = "SetupFailed";
constexpr const char* kPeersUnreachable = "PeersUnreachable";

// Another of a minion's conditions. It is false while a NetworkPolicy selects one of the node's
// pods and is not enforced as it is written.
constexpr const char* kPolicyCondition = "NetworkPolicyEnforced";

// It holds the gateways' Leases, and the addresses that NetworkPolicies select.
constexpr std::string_view kNetworkNamespace = "minion-network";

// The next two are on the scheduler's EndpointSlices while the nodes' networks differ, as they do
// during a change of mode. Each backend is then listed at an address that every node can reach.
//
// A label with the value "true". It has even a proxy without --host-port-endpoints use the slice.
constexpr std::string_view kMixedNetworksLabel = "k8s.mesosphere.io/mixedNetworks";
// An annotation, which continues with "TCP_10.0.0.7_31000" for a backend at a host port. Its value,
// such as "flat 10.244.1.5:8080", has the pod's address space and the pod's own address and port.
constexpr std::string_view kPodAddressAnnotationPrefix = "k8s.mesosphere.io/podAddress_";

}  // namespace minion::contract
