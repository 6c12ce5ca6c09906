// The permanent entries of a link's ARP table, and of a VXLAN link's forwarding database. The
// socket is one of NETLINK_ROUTE.
#pragma once

#include <set>

#include "common/net/netlink/links.h"

namespace minion::netlink {

enum class NeighbourTable { kArp, kForwarding };

// In ARP, `ip` has that `mac`. In a forwarding database, frames for `mac` are sent to `ip`.
struct Neighbour {
  Ipv4 ip;
  Mac mac;

  auto operator<=>(const Neighbour&) const = default;
};

// Adds what is missing, and removes the link's other entries. One failure stops nothing else.
Result<> set_neighbours(Socket& socket, int link, NeighbourTable table, std::set<Neighbour> wanted);

}  // namespace minion::netlink
