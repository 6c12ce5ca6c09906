// The IPv4 addresses of the kernel's interfaces. The socket is one of NETLINK_ROUTE.
#pragma once

#include <string>
#include <vector>

#include "common/net/netlink/socket.h"

namespace minion::netlink {

struct LinkAddress {
  int link = 0;
  Ipv4 ip;
  // What the kernel routes to the link for this address: its subnet, or the link's other end.
  Subnet network;
  std::string label;        // If it is empty, the kernel gives it the link's name.
  bool host_scope = false;  // The kernel never chooses it as the source of a packet that leaves.
};

Result<std::vector<LinkAddress>> list_addresses(Socket& socket);

// It is no error if the link has the address already.
Result<> add_address(Socket& socket, const LinkAddress& address);
Result<> delete_address(Socket& socket, const LinkAddress& address);

}  // namespace minion::netlink
