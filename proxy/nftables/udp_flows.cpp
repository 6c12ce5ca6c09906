#include "proxy/nftables/udp_flows.h"

#include <arpa/inet.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_conntrack.h>
#include <linux/netlink.h>

#include <cerrno>

#include "common/net/netlink.h"
#include "proxy/nftables/rules.h"

namespace minion::proxy {
namespace {

using netlink::find_attribute;
using netlink::read_as;

constexpr int conntrack_message(int type) {
  return NFNL_SUBSYS_CTNETLINK << 8 | type;
}

Address tuple_address(std::string_view tuple, int ip_type, int port_type) {
  const auto ip = find_attribute(find_attribute(tuple, CTA_TUPLE_IP), ip_type);
  const auto port = find_attribute(find_attribute(tuple, CTA_TUPLE_PROTO), port_type);
  return {{ntohl(read_as<std::uint32_t>(ip))}, ntohs(read_as<Port>(port))};
}

std::optional<UdpFlow> decode_flow(std::string_view attributes) {
  const std::string_view original = find_attribute(attributes, CTA_TUPLE_ORIG);
  const std::string_view reply = find_attribute(attributes, CTA_TUPLE_REPLY);
  const auto protocol = find_attribute(find_attribute(original, CTA_TUPLE_PROTO), CTA_PROTO_NUM);
  if (read_as<Protocol>(protocol) != Protocol::kUdp) return std::nullopt;
  const std::uint32_t mark = ntohl(read_as<std::uint32_t>(find_attribute(attributes, CTA_MARK)));
  return UdpFlow{{tuple_address(original, CTA_IP_V4_DST, CTA_PROTO_DST_PORT), Protocol::kUdp},
                 tuple_address(reply, CTA_IP_V4_SRC, CTA_PROTO_SRC_PORT),
                 (mark & kServiceMark) != 0};
}

}  // namespace

bool may_strand_flows(const Route* before, const Route* after) {
  if (before == nullptr || after == nullptr) return before != after;
  return !std::ranges::includes(after->backends, before->backends) ||
         before->outside_backends != after->outside_backends;
}

// A flow that Docker has sent on to a container shows the container's address, which matches no
// backend. It is forgotten too, and its next datagram picks again.
bool is_stranded(const UdpFlow& flow, const Route* route) {
  if (route == nullptr) return flow.translated_by_us;
  const auto among = [&](const Backends& backends) {
    return std::ranges::binary_search(backends, flow.backend);
  };
  return !among(route->backends) && !(route->outside_backends && among(*route->outside_backends));
}

Result<> forget_udp_flows(const std::function<bool(const UdpFlow&)>& should_forget) {
  auto lister = netlink::Socket::open(NETLINK_NETFILTER);
  if (!lister) return fail(lister.error());
  auto deleter = netlink::Socket::open(NETLINK_NETFILTER);
  if (!deleter) return fail(deleter.error());

  const nfgenmsg family{.nfgen_family = AF_INET};
  Result<> outcome;
  const auto visit = [&](const netlink::Message& message) {
    const auto flow = decode_flow(message.attributes<nfgenmsg>());
    if (!flow || !should_forget(*flow)) return;
    // The entry as it was listed names that one entry, by its tuple, zone and id.
    auto deleted = deleter->request(conntrack_message(IPCTNL_MSG_CT_DELETE), 0, message.payload);
    if (!deleted && !deleted.error().is_errno(ENOENT)) outcome = std::move(deleted);
  };
  auto listed =
      lister->dump(conntrack_message(IPCTNL_MSG_CT_GET), netlink::bytes_of(family), visit);
  return listed ? outcome : listed;
}

}  // namespace minion::proxy
