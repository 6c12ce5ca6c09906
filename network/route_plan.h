// Which routes a host needs to reach the pods of the others. It does no I/O.
#pragma once

#include <map>
#include <vector>

#include "network/peers.h"

namespace minion::network {

// The network between the hosts, as this host sees it.
struct Underlay {
  Ipv4 source;  // Of the tunnel's packets.
  int mtu = 0;
  std::vector<Subnet> on_link;   // Those of the link that has the source.
  std::vector<Subnet> networks;  // Those of all links but Minion's own.
};

enum class Path : std::uint8_t { kTunnel, kDirect };

struct PeerRoute {
  std::string name;
  Ipv4 host;
  Path path = Path::kTunnel;
  bool may_be_direct = false;  // Once a check has shown that the link carries pods' addresses.
  bool checked = false;        // The peer should answer.

  bool operator==(const PeerRoute&) const = default;
};

using Routes = std::map<Subnet, PeerRoute>;

struct RoutePlan {
  Result<Subnet> own_range;
  Routes routes;
  std::vector<std::string> problems;  // One for each peer that is left out for a fault.
  std::string cut_off;  // The first of them that concerns a peer with pods on the flat network.
};

// Where one node's range holds another's range or address, the older Node wins, so that a newcomer
// cuts off no running pods. But `self` keeps its range against other ranges, and its own address.
RoutePlan plan_routes(const std::string& self, Role role, const Underlay& underlay,
                      const std::vector<const Peer*>& peers);

}  // namespace minion::network
