#include "common/net/netlink/links.h"

#include <string_view>

#include <netlink/msg.h>
#include <netlink/route/link.h>
#include <netlink/route/link/bridge.h>

namespace minion::netlink {

Result<Link> read_link(Socket& socket, int index) {
  // libnl's own request also asks for a card's virtual functions, which may not fit in a datagram.
  auto request = own(nlmsg_alloc_simple(RTM_GETLINK, 0));
  ifinfomsg header{.ifi_index = index};
  nlmsg_append(request.get(), &header, sizeof header, NLMSG_ALIGNTO);

  Owned<rtnl_link> link;
  const auto asked =
      socket.request(std::move(request), [&](nl_msg* reply) { link = parse<rtnl_link>(reply); });
  if (!asked) return fail(asked.error());
  if (!link) return fail("libnl cannot parse the kernel's answer");
  const char* const master_kind = rtnl_link_get_slave_type(link.get());
  return Link{rtnl_link_get_link(link.get()),
              master_kind != nullptr && std::string_view(master_kind) == "bridge"};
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
