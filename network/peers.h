// The hosts of the pod network, which are the Nodes and the gateways. Every node holds all of them,
// so they are cut down to their addresses.
#pragma once

#include <optional>
#include <string>

#include "common/kube/meta.h"
#include "common/net/ipv4.h"

namespace minion::network {

// What a host does with its range.
enum class Role : std::uint8_t {
  kOverlay,
  kRouted,
  // The next two put their pods elsewhere, and join only to reach the flat network's pods.
  kBridge,
  kGuest,    // On CNI's or a named network, which may use its range. It has only the first address.
  kGateway,  // Its range is one address.
  kIdle,     // A Mesos agent that runs no minion.
  kForeign,  // A Node that does not say, such as that of the first release without Mesos.
};

Role role_of(std::string_view pod_network);

constexpr bool is_flat(Role role) {
  return role == Role::kOverlay || role == Role::kRouted;
}

struct Peer {
  // The part of kube::Meta that an Informer needs.
  struct Name {
    std::string name;  // A gateway's begins with its namespace, so it differs from every Node's.
    kube::Uid uid;

    const std::string& key() const { return name; }
    bool operator==(const Name&) const = default;
  };

  Name meta;
  WallTime created;
  Role role = Role::kForeign;
  std::optional<Ipv4> ip;
  std::optional<Subnet> pods;
  bool has_other_range = false;  // One that is not IPv4.
  bool reports = false;          // Its minion has set contract::kPodNetworkCondition.
  bool answers = false;          // It is Ready, and has set its host up.

  bool operator==(const Peer&) const = default;
};

Peer decode_node_peer(JsonView node);

// A gateway claims an address by creating the Lease that is named after the address's last byte.
constexpr Subnet kGatewayAddresses{{0xa9fe4e00}, 24};  // 169.254.78.0
constexpr std::string_view kGatewayLeasePrefix = "gateway-";
constexpr std::string_view kGatewayIpAnnotation = "k8s.mesosphere.io/gatewayIP";
// A gateway has no port of its own, so the scheduler reports when these expire.
constexpr std::string_view kGatewayCredentialsAnnotation = "k8s.mesosphere.io/credentials";

std::string gateway_leases_path();
Peer decode_gateway_peer(JsonView lease);

// The address that the host itself has in its range. It is its pods' router.
Ipv4 own_address_in(const Subnet& range);

}  // namespace minion::network
