// Has the kernel deliver the Services' traffic to this host's sockets, with no outside program.
#pragma once

#include <set>

#include "common/net/netlink/routing.h"
#include "proxy/address.h"

namespace minion::proxy {

// Marks our routes and rules, and is the number of our routing table.
constexpr int kRoutingMark = netlink::kProxyRouteProtocol;

struct LocalRoutes {
  // Each becomes an address of this host, by a route in the local table.
  std::set<Ipv4> cluster_ips;
  // An external address may be another machine's, so a rule takes just the one port of it.
  std::set<Frontend> external;

  bool operator==(const LocalRoutes&) const = default;
};

// Adds what is missing, and removes whatever else has our mark. One failure stops nothing else.
Result<> set_local_routes(LocalRoutes wanted);

}  // namespace minion::proxy
