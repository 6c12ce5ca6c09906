#include "common/net/netlink/routing.h"

#include <cerrno>

#include <netlink/msg.h>
#include <netlink/route/route.h>
#include <netlink/route/rule.h>

namespace minion::netlink {
namespace {

std::optional<Ipv4> optional_ip(const nl_addr* address) {
  return address != nullptr ? std::optional(to_subnet(address).first) : std::nullopt;
}

Owned<rtnl_route> to_libnl(const Route& route) {
  auto object = own(rtnl_route_alloc());
  rtnl_route_set_dst(object.get(), to_nl_addr(route.destination).get());
  rtnl_route_set_protocol(object.get(), route.protocol);
  rtnl_route_set_table(object.get(), route.table);
  rtnl_route_set_type(object.get(), route.type);
  if (route.preferred_source) {
    rtnl_route_set_pref_src(object.get(), to_nl_addr(*route.preferred_source).get());
  }
  if (route.metric != 0) rtnl_route_set_priority(object.get(), route.metric);
  if (route.type == RTN_UNREACHABLE) {
    rtnl_route_set_scope(object.get(), RT_SCOPE_UNIVERSE);
    return object;
  }
  rtnl_nexthop* const hop = rtnl_route_nh_alloc();
  invariant(hop != nullptr, "there is memory for a route's next hop");
  rtnl_route_nh_set_ifindex(hop, route.interface);
  if (route.gateway) rtnl_route_nh_set_gateway(hop, to_nl_addr(*route.gateway).get());
  if (route.on_link) rtnl_route_nh_set_flags(hop, RTNH_F_ONLINK);
  rtnl_route_add_nexthop(object.get(), hop);
  return object;
}

Route from_libnl(rtnl_route* object) {
  Route route{.destination = to_subnet(rtnl_route_get_dst(object)),
              .protocol = rtnl_route_get_protocol(object),
              .table = rtnl_route_get_table(object),
              .type = rtnl_route_get_type(object),
              .preferred_source = optional_ip(rtnl_route_get_pref_src(object)),
              .metric = rtnl_route_get_priority(object)};
  if (rtnl_nexthop* hop = rtnl_route_nexthop_n(object, 0)) {
    route.gateway = optional_ip(rtnl_route_nh_get_gateway(hop));
    route.interface = rtnl_route_nh_get_ifindex(hop);
    route.on_link = (rtnl_route_nh_get_flags(hop) & RTNH_F_ONLINK) != 0;
  }
  return route;
}

Owned<rtnl_rule> to_libnl(const RoutingRule& rule) {
  auto object = own(rtnl_rule_alloc());
  rtnl_rule_set_dst(object.get(), to_nl_addr(rule.destination).get());
  rtnl_rule_set_ipproto(object.get(), rule.ip_protocol);
  rtnl_rule_set_dport(object.get(), rule.port);
  rtnl_rule_set_protocol(object.get(), rule.protocol);
  rtnl_rule_set_action(object.get(), FR_ACT_TO_TBL);
  rtnl_rule_set_table(object.get(), rule.table);
  rtnl_rule_set_prio(object.get(), rule.priority);
  return object;
}

RoutingRule from_libnl(rtnl_rule* object) {
  RoutingRule rule{.destination = to_subnet(rtnl_rule_get_dst(object)).first,
                   .table = rtnl_rule_get_table(object),
                   .priority = rtnl_rule_get_prio(object)};
  // Each of these leaves its result alone if the rule lacks the attribute.
  std::uint16_t last_port = 0;
  rtnl_rule_get_ipproto(object, &rule.ip_protocol);
  rtnl_rule_get_dport(object, &rule.port, &last_port);
  rtnl_rule_get_protocol(object, &rule.protocol);
  return rule;
}

}  // namespace

Result<std::vector<Route>> list_routes(Socket& socket, std::uint8_t protocol) {
  std::vector<Route> routes;
  const auto listed = socket.dump(RTM_GETROUTE, [&](nl_msg* message) {
    // A host may have a million routes of other programs, which are not worth parsing.
    if (static_cast<rtmsg*>(nlmsg_data(nlmsg_hdr(message)))->rtm_protocol != protocol) return;
    if (const auto route = parse<rtnl_route>(message)) routes.push_back(from_libnl(route.get()));
  });
  if (!listed) return fail(listed.error(), "cannot list this host's routes");
  return routes;
}

Result<> add_route(Socket& socket, const Route& route, int flags) {
  return socket.request(rtnl_route_build_add_request, to_libnl(route), flags);
}

Result<> delete_route(Socket& socket, const Route& route) {
  return socket.request(rtnl_route_build_del_request, to_libnl(route));
}

Result<std::vector<RoutingRule>> list_rules(Socket& socket, std::uint8_t protocol) {
  std::vector<RoutingRule> rules;
  const auto listed = socket.dump(RTM_GETRULE, [&](nl_msg* message) {
    const auto object = parse<rtnl_rule>(message);
    if (!object) return;
    const RoutingRule rule = from_libnl(object.get());
    if (rule.protocol == protocol) rules.push_back(rule);
  });
  if (!listed && !listed.error().is_errno(EOPNOTSUPP)) {
    return fail(listed.error(), "cannot list this host's routing rules");
  }
  return rules;
}

Result<> add_rule(Socket& socket, const RoutingRule& rule) {
  return socket.request(rtnl_rule_build_add_request, to_libnl(rule), NLM_F_APPEND);
}

Result<> delete_rule(Socket& socket, const RoutingRule& rule) {
  return socket.request(rtnl_rule_build_delete_request, to_libnl(rule));
}

}  // namespace minion::netlink
