// The kernel's IPv4 routes and routing rules. Minion knows its own by their protocol number.
#pragma once

#include <linux/rtnetlink.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "common/net/netlink/socket.h"

namespace minion::netlink {

// `ip route` shows them as "proto 77" and "proto 78".
constexpr std::uint8_t kProxyRouteProtocol = 77;
constexpr std::uint8_t kPodRouteProtocol = 78;

struct Route {
  Subnet destination;
  std::uint8_t protocol = 0;
  std::uint32_t table = RT_TABLE_MAIN;
  std::uint8_t type = RTN_UNICAST;
  std::optional<Ipv4> gateway;
  int interface = 0;  // Zero lets the kernel choose.
  std::optional<Ipv4> preferred_source;
  bool on_link = false;  // The gateway is on the interface, although no route says so.
  std::uint32_t metric = 0;
};

// Has the traffic to one port of one address looked up in a table.
struct RoutingRule {
  Ipv4 destination;
  std::uint8_t ip_protocol = 0;
  std::uint16_t port = 0;
  std::uint8_t protocol = 0;
  std::uint32_t table = 0;
  std::uint32_t priority = 0;
};

// The socket is one of NETLINK_ROUTE. `flags` are NLM_F_EXCL, NLM_F_APPEND or NLM_F_REPLACE.
Result<std::vector<Route>> list_routes(Socket& socket, std::uint8_t protocol);
Result<> add_route(Socket& socket, const Route& route, int flags);
Result<> delete_route(Socket& socket, const Route& route);

// A kernel without policy routing has no rules.
Result<std::vector<RoutingRule>> list_rules(Socket& socket, std::uint8_t protocol);
Result<> add_rule(Socket& socket, const RoutingRule& rule);
Result<> delete_rule(Socket& socket, const RoutingRule& rule);

}  // namespace minion::netlink
