// The kernel's network interfaces. The socket is one of NETLINK_ROUTE.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "common/net/address.h"
#include "common/net/netlink/socket.h"

namespace minion::netlink {

using Mac = std::array<std::uint8_t, 6>;

struct Link {
  int index = 0;
  std::string name;
  std::string alias;
  std::string kind;  // Such as "veth" or "bridge". Empty for a physical one.
  int mtu = 0;
  bool up = false;
  int peer = 0;  // For a veth, the index of its other end.
  bool is_bridge_port = false;
};

Result<std::vector<Link>> list_links(Socket& socket);

// Each fails with ENODEV if there is no such interface.
Result<Link> read_link(Socket& socket, int index);
Result<Link> read_link(Socket& socket, const std::string& name);

struct Veth {
  std::string name;
  Mac mac;
  std::string peer_name;
  int peer_namespace = -1;  // A descriptor.
};

// It learns no addresses, so it sends only to those in its forwarding database.
struct Vxlan {
  std::string name;
  Mac mac;
  std::uint32_t vni = 0;
  Address local;  // The source of its packets. The port is also the one that it sends to.
};

// The new link is down. Each fails with EEXIST if the name is taken.
Result<> add_link(Socket& socket, const Veth& veth);
Result<> add_link(Socket& socket, const Vxlan& vxlan);
Result<> delete_link(Socket& socket, int index);

Result<> set_up(Socket& socket, int index, int mtu);
Result<> set_alias(Socket& socket, int index, const std::string& alias);

// Lets a bridge send a packet out through the port by which it came in.
Result<> set_hairpin_mode(Socket& socket, int port_index);

}  // namespace minion::netlink
