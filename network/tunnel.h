// The VXLAN link that carries pods' packets between hosts.
#pragma once

#include "common/base/flags.h"
#include "common/net/netlink/links.h"
#include "network/route_plan.h"

namespace minion::network {

constexpr const char* kTunnelName = "minion-vxlan";
// It is not VXLAN's usual port, so that it clashes with no other overlay on a shared agent, and so
// that a firewall rule needs only the port to know our packets.
constexpr Port kDefaultTunnelPort = 8478;
constexpr int kTunnelOverhead = 50;

void add_tunnel_flag(FlagSet& flags, Port& port);

// A link's MAC address follows from its host's address in its range, so no peer has to publish one.
netlink::Mac mac_for(Ipv4 address);

// Makes the link, or makes it anew if it has other settings. It gives the link's index.
Result<int> write_tunnel(netlink::Socket& socket, const Underlay& underlay, Port port,
                         Ipv4 own_address);
// Tells the link of the peers whose path it is.
Result<> write_tunnel_peers(netlink::Socket& socket, int tunnel, const Routes& routes);
Result<> remove_tunnel(netlink::Socket& socket);

}  // namespace minion::network
