#include "network/host_routes.h"

#include <cerrno>

#include "common/net/iptables.h"
#include "common/net/netlink/routing.h"
#include "common/net/pod_bridges.h"

namespace minion::network {
namespace {

// `ip route` shows it as "proto 78". The proxy's routes have 77.
constexpr std::uint8_t kPodRouteProtocol = 78;

constexpr const char* kSourceNatChain = "MINION-PODS";

std::string why_no_route(const Error& cause) {
  if (cause.is_errno(EEXIST)) return "this host has another route there; remove that one";
  if (!cause.is_errno(ENETUNREACH)) return cause.message;
  return "that node is not on a link of this host; put the nodes on one network, or route the "
         "pods yourself and name their Docker network in --pod-network";
}

iptables::Rule jump_to_source_nat() {
  return {"nat", "POSTROUTING", {"-j", kSourceNatChain}};
}

// In this table Docker has a DROP for each container's address, or for each published port.
iptables::Rule accept_before_routing(const Subnet& own_range) {
  return {"raw", "PREROUTING", {"-d", own_range.str(), "-j", "ACCEPT"}};
}

// Docker's own masquerading is off for this network, since it would hide pods from each other.
Task<Result<>> fill_source_nat(Loop& loop, const Subnet& own_range, const Routes& routes) {
  std::string script =
      fmt::format("*nat\n:{0} - [0:0]\n-A {0} ! -s {1} -j RETURN\n-A {0} -o {2} -j RETURN\n",
                  kSourceNatChain, own_range, kRoutedBridge);
  for (const auto& route : routes) {
    script += fmt::format("-A {} -d {} -j RETURN\n", kSourceNatChain, route.first);
  }
  script += fmt::format("-A {} -j MASQUERADE\nCOMMIT\n", kSourceNatChain);
  return iptables::restore(loop, std::move(script));
}

}  // namespace

Result<> write_routes(Routes wanted) {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  const auto present = netlink::list_routes(*socket, kPodRouteProtocol);
  if (!present) return fail(present.error());

  Result<> outcome;
  for (const netlink::Route& route : *present) {
    if (route.table != RT_TABLE_MAIN) continue;
    const auto same = wanted.find(route.destination);
    if (same != wanted.end() && same->second == route.gateway) {
      wanted.erase(same);
      continue;
    }
    const auto removed = netlink::delete_route(*socket, route);
    if (!removed && outcome) {
      outcome = fail(removed.error(), "cannot remove the route to {}", route.destination);
    }
  }
  for (const auto& [range, node] : wanted) {
    const auto added = netlink::add_route(
        *socket, {.destination = range, .protocol = kPodRouteProtocol, .gateway = node},
        NLM_F_EXCL);
    if (added || !outcome) continue;
    outcome =
        fail("cannot route the pods of {} to {}: {}", range, node, why_no_route(added.error()));
  }
  return outcome;
}

Task<Result<>> write_rules(Loop& loop, Subnet own_range, Routes routes) {
  const iptables::Rule jump = jump_to_source_nat();
  // Docker makes DROP the policy of this chain.
  const iptables::Rule let_in = {
      "filter", "FORWARD", {"-o", std::string(kRoutedBridge), "-j", "ACCEPT"}};
  Result<> outcome = co_await fill_source_nat(loop, own_range, routes);
  // At the chains' ends, so that the administrator's own rules come first.
  if (outcome) outcome = co_await iptables::append(loop, let_in);
  if (outcome) outcome = co_await iptables::append(loop, jump);
  if (!outcome) co_return fail(outcome.error(), "cannot write the pod network's iptables rules");
  co_return outcome;
}

Task<Result<>> write_rules_unless_present(Loop& loop, Subnet own_range) {
  const iptables::Rule jump = jump_to_source_nat();
  const Routes none;
  Result<> outcome = co_await iptables::check(loop, jump);
  if (!outcome) outcome = co_await write_rules(loop, own_range, none);
  co_return outcome;
}

Task<Result<>> allow_direct_routing(Loop& loop, Subnet own_range) {
  const std::string bridge(kRoutedBridge);
  const std::vector<std::string> everything;
  const Result<bool> bypassed = co_await iptables::bypass_docker_drop(loop, bridge, everything);
  Result<> outcome;
  if (!bypassed) outcome = fail(bypassed.error());
  const iptables::Rule accept = accept_before_routing(own_range);
  if (bypassed && *bypassed) outcome = co_await iptables::prepend(loop, accept);
  if (outcome) co_return outcome;
  co_return fail(
      "other nodes may not reach this node's pods: {}; drain the node and run `docker network rm "
      "minion`",
      outcome.error().message);
}

Task<> withdraw_direct_routing(Loop& loop, Subnet old_range) {
  const iptables::Rule accept = accept_before_routing(old_range);
  // A failure is ignored, since most hosts never had the rule.
  std::ignore = co_await iptables::remove(loop, accept);
}

}  // namespace minion::network
