#include "common/net/netlink/addresses.h"

#include <linux/rtnetlink.h>

#include "common/net/netlink/attributes.h"
#include "common/net/netlink/request.h"

namespace minion::netlink {
namespace {

Owned<nl_msg> address_request(int type, int flags, const LinkAddress& address) {
  Request request(type, flags,
                  ifaddrmsg{.ifa_family = AF_INET,
                            .ifa_prefixlen = address.network.length,
                            .ifa_scope = static_cast<std::uint8_t>(
                                address.host_scope ? RT_SCOPE_HOST : RT_SCOPE_UNIVERSE),
                            .ifa_index = static_cast<std::uint32_t>(address.link)});
  request.put(IFA_LOCAL, address.ip)
      .put(IFA_ADDRESS, address.network.contains(address.ip) ? address.ip : address.network.first);
  if (!address.label.empty()) request.put(IFA_LABEL, address.label);
  return request.take();
}

}  // namespace

Result<std::vector<LinkAddress>> list_addresses(Socket& socket) {
  std::vector<LinkAddress> addresses;
  const auto listed = socket.dump(RTM_GETADDR, [&](nl_msg* message) {
    const Reply<ifaddrmsg> reply(message);
    const std::optional<Ipv4> ip = reply.ip(IFA_LOCAL);
    if (!ip) return;
    addresses.push_back(
        {.link = static_cast<int>(reply->ifa_index),
         .ip = *ip,
         .network = Subnet::around(reply.ip(IFA_ADDRESS).value_or(*ip), reply->ifa_prefixlen),
         .label = std::string(text_in(reply.find(IFA_LABEL))),
         .host_scope = reply->ifa_scope == RT_SCOPE_HOST});
  });
  if (!listed) return fail(listed.error(), "cannot list this host's addresses");
  return addresses;
}

Result<> add_address(Socket& socket, const LinkAddress& address) {
  return socket.request(address_request(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE, address));
}

Result<> delete_address(Socket& socket, const LinkAddress& address) {
  return socket.request(address_request(RTM_DELADDR, 0, address));
}

}  // namespace minion::netlink
