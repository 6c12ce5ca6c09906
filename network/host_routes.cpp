#include "network/host_routes.h"

#include <algorithm>
#include <cerrno>

#include "common/base/host.h"
#include "common/contract/pod_network.h"
#include "common/net/netlink/addresses.h"
#include "common/net/netlink/routing.h"
#include "common/net/pod_bridges.h"
#include "network/sysctl.h"
#include "network/tunnel.h"

namespace minion::network {
namespace {

using netlink::kPodRouteProtocol;

constexpr int kLoopback = 1;
constexpr const char* kOwnAddressLabel = "lo:minion";

bool is_minions(const netlink::Link& link) {
  return link.name.starts_with(contract::kPodLinkPrefix) || link.name == kTunnelName ||
         link.name == kRoutedBridge;
}

// The node's address may be on no link, if the network translates it, or on one that carries no
// packets. The link of the default route then stands in.
Result<Underlay> find_underlay(Ipv4 node_ip, const std::vector<netlink::Link>& links,
                               const std::vector<netlink::LinkAddress>& addresses) {
  const auto link_of = [&](Ipv4 ip) {
    const auto address = std::ranges::find(addresses, ip, &netlink::LinkAddress::ip);
    return address == addresses.end()
               ? links.end()
               : std::ranges::find(links, address->link, &netlink::Link::index);
  };
  Underlay underlay{.source = node_ip};
  auto link = link_of(node_ip);
  if (link == links.end() || link->index == kLoopback || link->kind == "dummy") {
    const auto usual = Ipv4::parse(own_node_address({}).value_or(""));
    if (usual && link == links.end()) underlay.source = *usual;
    if (usual) link = link_of(*usual);
  }
  if (link == links.end()) return fail("no link of this host has its address {}", node_ip);
  underlay.mtu = std::min(link->mtu, 65535);
  for (const netlink::LinkAddress& address : addresses) {
    const auto owner = std::ranges::find(links, address.link, &netlink::Link::index);
    if (owner == links.end() || is_minions(*owner) || address.label == kOwnAddressLabel) continue;
    underlay.networks.push_back(address.network);
    if (owner == link) underlay.on_link.push_back(address.network);
  }
  return underlay;
}

// Peers ping this address, so the host has it even while it has no tunnel and no pod.
Result<> set_own_address(netlink::Socket& socket, std::optional<Ipv4> wanted) {
  const auto addresses = netlink::list_addresses(socket);
  if (!addresses) return fail(addresses.error());
  bool present = false;
  for (const netlink::LinkAddress& address : *addresses) {
    if (address.label != kOwnAddressLabel) continue;
    if (address.ip == wanted) {
      present = true;
    } else if (auto deleted = netlink::delete_address(socket, address); !deleted) {
      return fail(deleted.error(), "cannot remove the address {}", address.ip);
    }
  }
  if (!wanted || present) return {};
  const auto added =
      netlink::add_address(socket, {kLoopback, *wanted, {*wanted, 32}, kOwnAddressLabel, true});
  return added ? added : fail(added.error(), "cannot give this host the address {}", *wanted);
}

std::string why_no_route(const Error& cause) {
  if (cause.is_errno(EEXIST)) return "this host has another route there; remove that one";
  if (!cause.is_errno(ENETUNREACH)) return cause.message;
  return "that node is not on a link of this host; use --pod-network=overlay on all nodes";
}

using KernelRoutes = std::map<Subnet, netlink::Route>;

KernelRoutes kernel_routes(const HostPlan& plan, int tunnel) {
  KernelRoutes routes;
  // Otherwise a packet for an address that no pod has would follow the default route. The metric
  // lets a bridge of another mode keep its own route to the range.
  if (plan.own_range.length < 32) {
    routes[plan.own_range] = {.destination = plan.own_range,
                              .protocol = kPodRouteProtocol,
                              .type = RTN_UNREACHABLE,
                              .metric = 1000};
  }
  for (const auto& [range, peer] : *plan.routes) {
    const bool direct = peer.path == Path::kDirect;
    routes[range] = {.destination = range,
                     .protocol = kPodRouteProtocol,
                     .gateway = direct ? peer.host : own_address_in(range),
                     .interface = direct ? 0 : tunnel,
                     .on_link = !direct};
  }
  return routes;
}

// One failure stops nothing else.
Result<> write_routes(netlink::Socket& socket, KernelRoutes wanted) {
  const auto present = netlink::list_routes(socket, kPodRouteProtocol);
  if (!present) return fail(present.error());
  Result<> outcome;
  const auto add = [&](const netlink::Route& route, int flags) {
    const auto added = netlink::add_route(socket, route, flags);
    if (added || !outcome) return;
    outcome = fail("cannot route the pods of {} to {}: {}", route.destination,
                   route.gateway.value_or(Ipv4()), why_no_route(added.error()));
  };
  for (const netlink::Route& route : *present) {
    if (route.table != RT_TABLE_MAIN) continue;
    const auto same = wanted.find(route.destination);
    if (same != wanted.end() && same->second.metric == route.metric) {
      // It is replaced in one step, so that no packet is lost when a path changes.
      if (same->second.gateway != route.gateway) add(same->second, NLM_F_REPLACE);
      wanted.erase(same);
    } else if (const auto removed = netlink::delete_route(socket, route); !removed && outcome) {
      outcome = fail(removed.error(), "cannot remove the route to {}", route.destination);
    }
  }
  for (const auto& [range, route] : wanted) add(route, NLM_F_EXCL);
  return outcome;
}

// Pods on the first release's bridge ask it for every address in the range.
Result<> answer_for_pods_on_routed_bridge() {
  const auto set = set_net_sysctl(fmt::format("ipv4/conf/{}/proxy_arp", kRoutedBridge), "1");
  return set || set.error().is_errno(ENOENT) ? Result<>() : set;
}

}  // namespace

int HostPlan::pod_mtu() const {
  return underlay.mtu - (tunnel_port ? kTunnelOverhead : 0);
}

Result<HostSurvey> survey_host(Ipv4 node_ip) {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  const auto links = netlink::list_links(*socket);
  if (!links) return fail(links.error());
  const auto addresses = netlink::list_addresses(*socket);
  if (!addresses) return fail(addresses.error());
  const auto routes = netlink::list_routes(*socket, kPodRouteProtocol);
  if (!routes) return fail(routes.error());
  const auto proxys_routes = netlink::list_routes(*socket, netlink::kProxyRouteProtocol);
  if (!proxys_routes) return fail(proxys_routes.error());
  const auto underlay = find_underlay(node_ip, *links, *addresses);
  if (!underlay) return fail(underlay.error());

  HostSurvey survey{.underlay = *underlay};
  for (const netlink::Route& route : *routes) {
    if (route.gateway && !route.on_link) survey.direct_routes.insert(route.destination);
  }
  survey.is_set_up =
      std::ranges::count(*addresses, kOwnAddressLabel, &netlink::LinkAddress::label) > 0;
  survey.has_pod_links = std::ranges::any_of(*links, [](const netlink::Link& link) {
    return link.name.starts_with(contract::kPodLinkPrefix);
  });
  survey.has_userspace_proxy = !proxys_routes->empty();
  const auto bridge = std::ranges::find(*addresses, kRoutedBridge, &netlink::LinkAddress::label);
  if (bridge != addresses->end()) survey.range_of_routed_bridge = bridge->network;
  return survey;
}

Result<std::string> write_host(const HostPlan& plan) {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  const Ipv4 own_address = own_address_in(plan.own_range);
  Result<> outcome = set_own_address(*socket, own_address);
  if (outcome && plan.forwards) outcome = set_net_sysctl("ipv4/ip_forward", "1");
  if (outcome) outcome = answer_for_pods_on_routed_bridge();
  if (!outcome) return fail(outcome.error());
  if (!plan.routes) return "";

  const Result<int> tunnel =
      plan.tunnel_port ? write_tunnel(*socket, plan.underlay, *plan.tunnel_port, own_address)
                       : remove_tunnel(*socket).map([] { return 0; });
  if (!tunnel) return fail(tunnel.error());
  if (plan.tunnel_port) outcome = write_tunnel_peers(*socket, *tunnel, *plan.routes);
  const Result<> routed = write_routes(*socket, kernel_routes(plan, *tunnel));
  if (outcome) outcome = routed;
  return outcome ? "" : outcome.error().message;
}

Result<> clear_host() {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  return write_routes(*socket, {}).and_then([&] { return remove_tunnel(*socket); }).and_then([&] {
    return set_own_address(*socket, std::nullopt);
  });
}

}  // namespace minion::network
