#include "network/tunnel.h"

#include <cerrno>

#include "common/base/strings.h"
#include "common/net/netlink/addresses.h"
#include "common/net/netlink/neighbours.h"
#include "network/sysctl.h"

namespace minion::network {
namespace {

constexpr std::uint32_t kVni = 78;

// The alias is set last, so a link that has it is complete.
Result<netlink::Link> make_tunnel(netlink::Socket& socket, const netlink::Vxlan& vxlan,
                                  const std::string& alias) {
  const auto added = remove_tunnel(socket).and_then([&] { return add_link(socket, vxlan); });
  if (!added && added.error().is_errno(EOPNOTSUPP)) {
    return fail("the kernel has no VXLAN; load its module vxlan, or choose another --pod-network");
  }
  if (!added) return fail(added.error());
  auto link = netlink::read_link(socket, vxlan.name);
  if (!link) return link;
  // A peer may send through the tunnel while this host has a direct route back.
  return set_net_sysctl(fmt::format("ipv4/conf/{}/rp_filter", vxlan.name), "2")
      .and_then([&] { return netlink::set_alias(socket, link->index, alias); })
      .and_then([&] { return link; });
}

}  // namespace

void add_tunnel_flag(FlagSet& flags, Port& port) {
  const auto set = [&port](std::string_view text) -> Result<> {
    const auto number = parse_integer(text);
    if (number < 1 || number > 65535) return fail("\"{}\" is not from 1 to 65535", printable(text));
    port = static_cast<Port>(*number);
    return {};
  };
  flags.add("tunnel-port", "PORT", std::to_string(port), set,
            "The UDP port of the overlay's tunnel. It must be the same on all hosts.");
}

netlink::Mac mac_for(Ipv4 address) {
  const auto byte = [&](int shift) { return static_cast<std::uint8_t>(address.bits >> shift); };
  return {0x02, 78, byte(24), byte(16), byte(8), byte(0)};
}

Result<int> write_tunnel(netlink::Socket& socket, const Underlay& underlay, Port port,
                         Ipv4 own_address) {
  const netlink::Vxlan vxlan{kTunnelName, mac_for(own_address), kVni, {underlay.source, port}};
  const std::string alias = fmt::format("{} through {}", own_address, vxlan.local);
  auto link = netlink::read_link(socket, vxlan.name);
  if (!link || link->alias != alias) link = make_tunnel(socket, vxlan, alias);
  if (!link) return fail(link.error(), "cannot make the link {}", kTunnelName);

  const int mtu = underlay.mtu - kTunnelOverhead;
  Result<> outcome;
  if (!link->up || link->mtu != mtu) outcome = netlink::set_up(socket, link->index, mtu);
  if (!outcome && outcome.error().is_errno(EADDRINUSE)) {
    return fail(
        "another program has the port {}/UDP; stop it, or give all hosts another "
        "--tunnel-port",
        port);
  }
  const netlink::LinkAddress address{link->index, own_address, {own_address, 32}};
  if (outcome) outcome = netlink::add_address(socket, address);
  if (!outcome) return fail(outcome.error(), "cannot set the link {} up", kTunnelName);
  return link->index;
}

Result<> write_tunnel_peers(netlink::Socket& socket, int tunnel, const Routes& routes) {
  std::set<netlink::Neighbour> arp;
  std::set<netlink::Neighbour> forwarding;
  for (const auto& [range, route] : routes) {
    // A direct route may give way to the tunnel at any time.
    if (route.path != Path::kTunnel && !route.may_be_direct) continue;
    const Ipv4 address = own_address_in(range);
    arp.insert({address, mac_for(address)});
    forwarding.insert({route.host, mac_for(address)});
  }
  using netlink::NeighbourTable;
  const Result<> first = set_neighbours(socket, tunnel, NeighbourTable::kForwarding, forwarding);
  const Result<> second = set_neighbours(socket, tunnel, NeighbourTable::kArp, arp);
  if (first && second) return {};
  return fail((first ? second : first).error(), "cannot tell the link {} of its peers",
              kTunnelName);
}

Result<> remove_tunnel(netlink::Socket& socket) {
  const auto link = netlink::read_link(socket, kTunnelName);
  if (link) return netlink::delete_link(socket, link->index);
  return link.error().is_errno(ENODEV) ? Result<>() : fail(link.error());
}

}  // namespace minion::network
