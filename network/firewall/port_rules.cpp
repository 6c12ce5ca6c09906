#include "network/firewall/port_rules.h"

#include "network/pod_links.h"

namespace minion::network {
namespace {

// These have the priority of Docker's own chain, which the proxy's rules are arranged around.
constexpr const char* kPortHooks = R"(
chain dispatch {
  ip daddr . meta l4proto . th dport vmap @on_one_address
  meta l4proto . th dport vmap @on_all_addresses
}
chain prerouting {
  type nat hook prerouting priority -100;
  fib daddr type local jump dispatch
}
chain output {
  type nat hook output priority -100;
  fib daddr type local jump dispatch
}
)";

// When Mesos kills a minion with its pods, nothing removes these rules, and Mesos gives the ports
// to other tasks. So a rule translates only while its pod's link exists, which is while the link's
// marker is a local address. nft can look an address up only if it is in the packet's header.
constexpr const char* kChainsOfAPod = R"(
chain {name}_ports {{
  ip saddr set ct original ip saddr
{translations}}}
chain {name} {{
  ip saddr set {marker}
  fib saddr type local goto {name}_ports
  ip saddr set ct original ip saddr
}}
)";

std::string verdict_map(std::string_view name, std::string_view key, const std::string& elements) {
  return fmt::format("map {} {{ type {} : verdict; {} }}\n", name, key,
                     elements.empty() ? "" : "elements = { " + elements + "}");
}

std::string nftables_port_rules(const PublishedPorts& ports) {
  std::string chains;
  std::string on_one;
  std::string on_all;
  for (const auto& [pod, list] : ports) {
    const std::string name = fmt::format("pod_{}", pod);
    std::string translations;
    for (const HostPort& port : list) {
      const bool everywhere = port.host.ip == Ipv4();
      (everywhere ? on_all : on_one) +=
          fmt::format("{}{} . {} : jump {},\n", everywhere ? "" : port.host.ip.str() + " . ",
                      port.ip_protocol, port.host.port, name);
      translations += fmt::format("  {}{} dport {} dnat to {}:{}\n",
                                  everywhere ? "" : "ip daddr " + port.host.ip.str() + " ",
                                  port.protocol_name(), port.host.port, pod, port.pod_port);
    }
    chains += fmt::format(kChainsOfAPod, fmt::arg("name", name), fmt::arg("marker", marker_of(pod)),
                          fmt::arg("translations", translations));
  }
  return chains + verdict_map("on_one_address", "ipv4_addr . inet_proto . inet_service", on_one) +
         verdict_map("on_all_addresses", "inet_proto . inet_service", on_all) + kPortHooks;
}

IptablesChain iptables_port_rules(const PublishedPorts& ports) {
  IptablesChain chain{"nat",
                      "MINION-PORTS",
                      {"PREROUTING", "OUTPUT"},
                      {"-m addrtype ! --dst-type LOCAL -j RETURN"}};
  for (const auto& [pod, list] : ports) {
    for (const HostPort& port : list) {
      chain.rules.push_back(
          fmt::format("{}-p {} --dport {} -j DNAT --to-destination {}:{}",
                      port.host.ip == Ipv4() ? "" : "-d " + port.host.ip.str() + " ",
                      port.protocol_name(), port.host.port, pod, port.pod_port));
    }
  }
  return chain;
}

}  // namespace

FirewallRules port_rules(const PublishedPorts& ports) {
  return {nftables_port_rules(ports), {iptables_port_rules(ports)}};
}

}  // namespace minion::network
