#include "network/firewall/mesh_rules.h"

#include "common/base/strings.h"
#include "common/contract/pod_network.h"
#include "network/tunnel.h"

namespace minion::network {
namespace {

// A pod may send only from its own address. A pod with host ports has route_localnet on its link,
// which must not let it reach the programs that listen on the host's loopback.
//
// A pod that reaches itself through a Service or a host port would drop a packet from its own
// address. nft can compare two fields only through a set.
constexpr const char* kPodChains = R"(
chain guard {{
  type filter hook prerouting priority raw;
  iifname "{link}*" fib saddr . iif oif missing drop
  iifname "{link}*" ip daddr 127.0.0.0/8 drop
}}
set selves {{ type ipv4_addr . ipv4_addr; flags dynamic,timeout; timeout 1m; size 65536; }}
chain source_nat {{
  type nat hook postrouting priority srcnat;
  ip saddr {own} ip daddr != @ranges masquerade fully-random
  oifname "{tunnel}" ip saddr != {own} masquerade fully-random
  oifname "{link}*" ip saddr 127.0.0.0/8 masquerade fully-random
  oifname "{link}*" ip saddr {own} ct status dnat update @selves {{ ip saddr . ip saddr }}
  oifname "{link}*" ip saddr . ip daddr @selves masquerade fully-random
}}
)";

// VXLAN has no authentication but the source address. So a host must also not lend its own address
// to a pod, a container or a Service's client that sends to the tunnel's port.
//
// The packets inside the tunnel are tracked. To track those around them too would cost speed, and
// two more entries for each connection.
constexpr const char* kTunnelChains = R"(
chain guard {{
  udp dport {port} ip daddr {host} ip saddr @hosts notrack
}}
chain from_host {{
  type filter hook output priority raw;
  udp dport {port} ip saddr {host} ip daddr @hosts notrack
}}
chain to_tunnel {{
  ct status dnat drop
  ip daddr {host} ip saddr @hosts accept
  drop
}}
chain to_host {{
  type filter hook input priority filter;
  udp dport {port} jump to_tunnel
}}
chain through_host {{
  type filter hook forward priority filter;
  ct state established,related accept
  udp dport {port} ip daddr @hosts ip saddr != @hosts drop
  udp dport {port} ip daddr @hosts ct status dnat drop
  ip daddr != @ranges accept
  ip saddr @ranges accept
  ip saddr @hosts accept
  ct status dnat accept
  iifname "docker0" accept
  iifname "br-*" accept
  drop
}}
)";

struct MeshAddresses {
  std::vector<std::string> ranges;
  std::vector<std::string> hosts;
};

MeshAddresses addresses_of(const HostPlan& plan) {
  std::set<Ipv4> hosts = {plan.underlay.source};
  MeshAddresses mesh{.ranges = {plan.own_range.str()}};
  for (const auto& [range, route] : plan.routes.value_or(Routes())) {
    mesh.ranges.push_back(range.str());
    hosts.insert(route.host);
  }
  for (const Ipv4 host : hosts) mesh.hosts.push_back(host.str());
  return mesh;
}

std::string nftables_rules(const HostPlan& plan, const MeshAddresses& mesh) {
  std::string rules = fmt::format(
      "set ranges {{ type ipv4_addr; flags interval; elements = {{ {} }} }}\n"
      "set hosts {{ type ipv4_addr; elements = {{ {} }} }}\n",
      join(mesh.ranges, ",\n"), join(mesh.hosts, ",\n"));
  rules += fmt::format(kPodChains, fmt::arg("link", contract::kPodLinkPrefix),
                       fmt::arg("tunnel", kTunnelName), fmt::arg("own", plan.own_range));
  if (!plan.tunnel_port) return rules;
  return rules + fmt::format(kTunnelChains, fmt::arg("port", *plan.tunnel_port),
                             fmt::arg("host", plan.underlay.source));
}

std::vector<std::string> rule_for_each(const std::vector<std::string>& addresses,
                                       fmt::format_string<const std::string&> rule) {
  std::vector<std::string> rules;
  rules.reserve(addresses.size());
  for (const std::string& address : addresses) rules.push_back(fmt::format(rule, address));
  return rules;
}

std::vector<std::string> operator+(std::vector<std::string> first,
                                   const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// iptables has no sets, so these walk a list. Only the first packet of a flow gets that far.
std::vector<IptablesChain> iptables_rules(const HostPlan& plan, const MeshAddresses& mesh) {
  using Rules = std::vector<std::string>;
  const std::string pods = fmt::format("{}+", contract::kPodLinkPrefix);
  const Subnet& own = plan.own_range;
  const Rules source_nat =
      Rules{fmt::format("-o {} ! -s {} -j MASQUERADE", kTunnelName, own),
            fmt::format("-o {} -s 127.0.0.0/8 -j MASQUERADE", pods),
            fmt::format("! -s {} -j RETURN", own),
            fmt::format("-o {} -m conntrack --ctstate DNAT -j MASQUERADE", pods)} +
      rule_for_each(mesh.ranges, "-d {} -j RETURN") + Rules{"-j MASQUERADE"};
  const Rules guard = {fmt::format("-i {} -m rpfilter --invert -j DROP", pods),
                       fmt::format("-i {} -d 127.0.0.0/8 -j DROP", pods)};
  Rules filter;
  if (plan.tunnel_port) {
    const std::string to_tunnel = fmt::format("-p udp --dport {}", *plan.tunnel_port);
    filter = Rules{"-m conntrack --ctstatus CONFIRMED -j RETURN",
                   to_tunnel + " -m conntrack --ctstate DNAT -j DROP",
                   fmt::format("{} ! -d {} -j DROP", to_tunnel, plan.underlay.source)} +
             rule_for_each(mesh.hosts, "-s {} -j RETURN") +
             Rules{to_tunnel + " -j DROP", "-m conntrack --ctstate DNAT -j RETURN",
                   "-i minion+ -j RETURN", "-i docker0 -j RETURN", "-i br-+ -j RETURN"} +
             rule_for_each(mesh.ranges, "-s {} -j RETURN") +
             rule_for_each(mesh.ranges, "! -i lo -d {} -j DROP");
  }
  return {{"nat", "MINION-PODS", {"POSTROUTING"}, source_nat},
          {"raw", "MINION-GUARD", {"PREROUTING"}, guard},
          {"mangle", "MINION-FILTER", {"INPUT", "FORWARD"}, filter}};
}

}  // namespace

FirewallRules mesh_rules(const HostPlan& plan) {
  const MeshAddresses mesh = addresses_of(plan);
  return {nftables_rules(plan, mesh), iptables_rules(plan, mesh)};
}

}  // namespace minion::network
