#include "common/net/netlink/links.h"

#include <linux/veth.h>
#include <net/if.h>

#include <netlink/route/link.h>
#include <netlink/route/link/bridge.h>

#include "common/net/netlink/request.h"

namespace minion::netlink {
namespace {

std::string text_or_empty(const char* text) {
  return text != nullptr ? text : "";
}

std::optional<Link> parse_link(nl_msg* message) {
  const Owned<rtnl_link> parsed = parse<rtnl_link>(message);
  if (!parsed) return std::nullopt;
  rtnl_link* const link = parsed.get();
  return Link{.index = rtnl_link_get_ifindex(link),
              .name = text_or_empty(rtnl_link_get_name(link)),
              .alias = text_or_empty(rtnl_link_get_ifalias(link)),
              .kind = text_or_empty(rtnl_link_get_type(link)),
              .mtu = static_cast<int>(rtnl_link_get_mtu(link)),
              .up = (rtnl_link_get_flags(link) & IFF_UP) != 0,
              .peer = rtnl_link_get_link(link),
              .is_bridge_port = text_or_empty(rtnl_link_get_slave_type(link)) == "bridge"};
}

// libnl's own request also asks for a card's virtual functions, which may not fit in a datagram.
Result<Link> ask_for_link(Socket& socket, Request& request) {
  std::optional<Link> link;
  const auto asked =
      socket.request(request.take(), [&](nl_msg* reply) { link = parse_link(reply); });
  if (!asked) return fail(asked.error());
  if (!link) return fail("libnl cannot parse the kernel's answer");
  return *link;
}

// With an address given, udev does not choose another after the link has been made.
template <class FillData>
Result<> add_link_of_kind(Socket& socket, const std::string& kind, const std::string& name,
                          const Mac& mac, FillData fill_data) {
  Request request(RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, ifinfomsg{});
  request.put(IFLA_IFNAME, name).put(IFLA_ADDRESS, mac).nest(IFLA_LINKINFO, [&] {
    request.put(IFLA_INFO_KIND, kind).nest(IFLA_INFO_DATA, [&] { fill_data(request); });
  });
  return socket.request(request.take());
}

}  // namespace

Result<std::vector<Link>> list_links(Socket& socket) {
  std::vector<Link> links;
  const auto listed =
      socket.request(Request(RTM_GETLINK, NLM_F_DUMP, ifinfomsg{}).take(), [&](nl_msg* message) {
        if (auto link = parse_link(message)) links.push_back(*link);
      });
  if (!listed) return fail(listed.error(), "cannot list this host's links");
  return links;
}

Result<Link> read_link(Socket& socket, int index) {
  Request request(RTM_GETLINK, 0, ifinfomsg{.ifi_index = index});
  return ask_for_link(socket, request);
}

Result<Link> read_link(Socket& socket, const std::string& name) {
  return ask_for_link(socket, Request(RTM_GETLINK, 0, ifinfomsg{}).put(IFLA_IFNAME, name));
}

Result<> add_link(Socket& socket, const Veth& veth) {
  return add_link_of_kind(socket, "veth", veth.name, veth.mac, [&](Request& data) {
    data.nest(VETH_INFO_PEER, [&] {
      data.append(ifinfomsg{})
          .put(IFLA_IFNAME, veth.peer_name)
          .put(IFLA_NET_NS_FD, veth.peer_namespace);
    });
  });
}

Result<> add_link(Socket& socket, const Vxlan& vxlan) {
  return add_link_of_kind(socket, "vxlan", vxlan.name, vxlan.mac, [&](Request& data) {
    data.put(IFLA_VXLAN_ID, vxlan.vni)
        .put(IFLA_VXLAN_LOCAL, vxlan.local.ip)
        .put(IFLA_VXLAN_PORT, htons(vxlan.local.port))
        .put(IFLA_VXLAN_LEARNING, std::uint8_t{0});
  });
}

Result<> delete_link(Socket& socket, int index) {
  return socket.request(Request(RTM_DELLINK, 0, ifinfomsg{.ifi_index = index}).take());
}

Result<> set_up(Socket& socket, int index, int mtu) {
  const ifinfomsg header{.ifi_index = index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
  return socket.request(Request(RTM_SETLINK, 0, header).put(IFLA_MTU, mtu).take());
}

Result<> set_alias(Socket& socket, int index, const std::string& alias) {
  return socket.request(
      Request(RTM_SETLINK, 0, ifinfomsg{.ifi_index = index}).put(IFLA_IFALIAS, alias).take());
}

Result<> set_hairpin_mode(Socket& socket, int port_index) {
  const auto port = own(rtnl_link_alloc());
  rtnl_link_set_family(port.get(), AF_BRIDGE);
  rtnl_link_set_ifindex(port.get(), port_index);
  nl_msg* request = nullptr;
  invariant(rtnl_link_bridge_set_flags(port.get(), RTNL_BRIDGE_HAIRPIN_MODE) == 0 &&
                rtnl_link_build_change_request(port.get(), port.get(), 0, &request) == 0,
            "libnl can build a request for a bridge's port");
  return socket.request(own(request));
}

}  // namespace minion::netlink
