#include "proxy/nftables/udp_flows.h"

#include <netinet/in.h>

#include <algorithm>

#include "common/net/netlink/conntrack.h"
#include "proxy/nftables/rules.h"

namespace minion::proxy {

bool may_leave_stale_flows(const ServiceRoute* before, const ServiceRoute* after) {
  if (before == nullptr || after == nullptr) return before != after;
  return !std::ranges::includes(after->backends, before->backends) ||
         before->outside_backends != after->outside_backends;
}

// A flow that Docker has sent on to a container shows the container's address, which matches no
// backend. Its entry is deleted too, and its next datagram picks a backend again.
bool is_stale(const UdpFlow& flow, const ServiceRoute* route) {
  if (route == nullptr) return flow.translated_by_us;
  const auto among = [&](const Backends& backends) {
    return std::ranges::binary_search(backends, flow.backend);
  };
  return !among(route->backends) && !(route->outside_backends && among(*route->outside_backends));
}

Result<> delete_udp_flows(const std::function<bool(const UdpFlow&)>& should_delete) {
  return netlink::delete_conntrack_entries(IPPROTO_UDP, [&](const netlink::ConntrackEntry& entry) {
    return should_delete(
        {.frontend = {{entry.original_destination, entry.original_port}, Protocol::kUdp},
         .backend = {entry.reply_source, entry.reply_port},
         .translated_by_us = (entry.mark & kServiceMark) != 0});
  });
}

}  // namespace minion::proxy
