// The kernel's network interfaces. The socket is one of NETLINK_ROUTE.
#pragma once

#include "common/net/netlink/socket.h"

namespace minion::netlink {

struct Link {
  int peer = 0;  // For a veth, the index of its other end.
  bool is_bridge_port = false;
};

// Fails with ENODEV if there is no such interface.
Result<Link> read_link(Socket& socket, int index);

// Lets a bridge send a packet out through the port by which it came in.
Result<> set_hairpin_mode(Socket& socket, int port_index);

}  // namespace minion::netlink
