#include "common/net/netlink/neighbours.h"

#include <linux/neighbour.h>
#include <linux/rtnetlink.h>

#include <algorithm>

#include "common/net/netlink/attributes.h"
#include "common/net/netlink/request.h"

namespace minion::netlink {
namespace {

ndmsg header_for(int link, NeighbourTable table) {
  const bool forwarding = table == NeighbourTable::kForwarding;
  return {.ndm_family = static_cast<std::uint8_t>(forwarding ? AF_BRIDGE : AF_INET),
          .ndm_ifindex = link,
          .ndm_state = NUD_PERMANENT,
          .ndm_flags = static_cast<std::uint8_t>(forwarding ? NTF_SELF : 0)};
}

std::optional<Neighbour> parse_neighbour(const Reply<ndmsg>& reply) {
  const std::optional<Ipv4> ip = reply.ip(NDA_DST);
  const std::string_view mac = bytes_in(reply.find(NDA_LLADDR));
  if (!ip || mac.size() != sizeof(Mac) || (reply->ndm_state & NUD_PERMANENT) == 0) return {};
  Neighbour neighbour{.ip = *ip};
  std::ranges::copy(mac, neighbour.mac.begin());
  return neighbour;
}

}  // namespace

Result<> set_neighbours(Socket& socket, int link, NeighbourTable table,
                        std::set<Neighbour> wanted) {
  const ndmsg header = header_for(link, table);
  std::vector<Neighbour> unwanted;
  Result<> outcome = socket.request(
      Request(RTM_GETNEIGH, NLM_F_DUMP, ndmsg{.ndm_family = header.ndm_family}).take(),
      [&](nl_msg* message) {
        const Reply<ndmsg> reply(message);
        const auto present = reply->ndm_ifindex == link ? parse_neighbour(reply) : std::nullopt;
        if (present && wanted.erase(*present) == 0) unwanted.push_back(*present);
      });
  if (!outcome) return outcome;
  const auto send = [&](int type, int flags, const Neighbour& each) {
    Result<> sent = socket.request(
        Request(type, flags, header).put(NDA_DST, each.ip).put(NDA_LLADDR, each.mac).take());
    if (!sent && outcome) outcome = fail(sent.error(), "the neighbour {}", each.ip);
  };
  for (const Neighbour& each : unwanted) send(RTM_DELNEIGH, 0, each);
  for (const Neighbour& each : wanted) send(RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_REPLACE, each);
  return outcome;
}

}  // namespace minion::netlink
