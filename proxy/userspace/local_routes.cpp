#include "proxy/userspace/local_routes.h"

#include <netinet/in.h>

#include "common/net/netlink/routing.h"

namespace minion::proxy {
namespace {

constexpr int kLoopbackInterface = 1;
constexpr std::uint32_t kRulePriority = 7700;

// Without a preferred source, this host's clients would call from the Service's own address.
netlink::Route local_route(std::uint32_t table, Subnet destination) {
  return {.destination = destination,
          .protocol = kRoutingMark,
          .table = table,
          .type = RTN_LOCAL,
          .interface = kLoopbackInterface,
          .preferred_source = Ipv4{INADDR_LOOPBACK}};
}

netlink::RoutingRule rule_for(const Frontend& frontend) {
  return {.destination = frontend.address.ip,
          .ip_protocol = static_cast<std::uint8_t>(frontend.protocol),
          .port = frontend.address.port,
          .protocol = kRoutingMark,
          .table = kRoutingMark,
          .priority = kRulePriority};
}

Frontend frontend_of(const netlink::RoutingRule& rule) {
  return {{rule.destination, rule.port}, static_cast<Protocol>(rule.ip_protocol)};
}

}  // namespace

Result<> set_local_routes(LocalRoutes wanted) {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  const auto rules = netlink::list_rules(*socket, kRoutingMark);
  if (!rules) return fail(rules.error());
  const auto routes = netlink::list_routes(*socket, kRoutingMark);
  if (!routes) return fail(routes.error());

  Result<> outcome;
  const auto note_removal = [&](const Result<>& removed) {
    if (!removed && outcome) outcome = fail(removed.error(), "cannot remove an old route");
  };
  const auto note_addition = [&](const Result<>& added, std::string_view what) {
    if (!added && outcome) outcome = fail(added.error(), "cannot route {} to this host", what);
  };

  // What the kernel already has is taken out of `wanted`, and the rest is then added.
  bool wants_table = !wanted.external.empty();
  for (const netlink::RoutingRule& rule : *rules) {
    if (wanted.external.erase(frontend_of(rule)) == 0) note_removal(delete_rule(*socket, rule));
  }
  for (const netlink::Route& route : *routes) {
    if (route.type != RTN_LOCAL) continue;
    const bool keep = route.table == kRoutingMark
                          ? std::exchange(wants_table, false)
                          : wanted.cluster_ips.erase(route.destination.first) > 0;
    if (!keep) note_removal(delete_route(*socket, route));
  }
  for (const Ipv4 ip : wanted.cluster_ips) {
    note_addition(add_route(*socket, local_route(RT_TABLE_LOCAL, {ip, 32}), NLM_F_APPEND),
                  ip.str());
  }
  if (wants_table) {
    note_addition(add_route(*socket, local_route(kRoutingMark, {}), NLM_F_APPEND),
                  "external addresses");
  }
  for (const Frontend& frontend : wanted.external) {
    note_addition(add_rule(*socket, rule_for(frontend)), frontend.str());
  }
  return outcome;
}

}  // namespace minion::proxy
