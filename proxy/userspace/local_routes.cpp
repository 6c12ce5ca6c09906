#include "proxy/userspace/local_routes.h"

#include <arpa/inet.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>

#include <cerrno>

#include "common/net/netlink.h"

namespace minion::proxy {
namespace {

constexpr std::uint32_t kLoopbackInterface = 1;
constexpr Ipv4 kLoopbackAddress{INADDR_LOOPBACK};
constexpr std::uint32_t kRulePriority = 7700;

using netlink::read_attribute;
using netlink::value_attribute;

// Without a preferred source, this host's clients would call from the Service's own address.
std::string encode_route(std::uint8_t table, Ipv4 ip, std::uint8_t prefix_length) {
  const rtmsg header{.rtm_family = AF_INET,
                     .rtm_dst_len = prefix_length,
                     .rtm_table = table,
                     .rtm_protocol = kRoutingMark,
                     .rtm_scope = RT_SCOPE_HOST,
                     .rtm_type = RTN_LOCAL};
  return std::string(netlink::bytes_of(header)) + value_attribute(RTA_DST, htonl(ip.bits)) +
         value_attribute(RTA_OIF, kLoopbackInterface) +
         value_attribute(RTA_PREFSRC, htonl(kLoopbackAddress.bits));
}

std::string encode_rule(const Frontend& frontend) {
  const fib_rule_hdr header{
      .family = AF_INET, .dst_len = 32, .table = kRoutingMark, .action = FR_ACT_TO_TBL};
  const fib_rule_port_range ports{frontend.address.port, frontend.address.port};
  return std::string(netlink::bytes_of(header)) +
         value_attribute(FRA_DST, htonl(frontend.address.ip.bits)) +
         value_attribute(FRA_IP_PROTO, frontend.protocol) +
         value_attribute(FRA_DPORT_RANGE, ports) + value_attribute(FRA_PRIORITY, kRulePriority) +
         value_attribute(FRA_PROTOCOL, std::uint8_t{kRoutingMark});
}

class RouteSetter {
 public:
  RouteSetter(netlink::Socket socket, LocalRoutes wanted)
      : socket_(std::move(socket)),
        missing_(std::move(wanted)),
        table_missing_(!missing_.external.empty()) {}

  Result<> run() && {
    // The headers of routes and rules have one size, and begin with the family.
    const rtmsg family{.rtm_family = AF_INET};
    for (const int type : {RTM_GETRULE, RTM_GETROUTE}) {
      const auto listed = socket_.dump(type, netlink::bytes_of(family),
                                       [this](const netlink::Message& found) { note(found); });
      // A kernel without policy routing has no rules to list.
      if (!listed && !listed.error().is_errno(EOPNOTSUPP)) {
        return fail(listed.error(), "cannot list this host's routes");
      }
    }
    for (const auto& [type, payload] : unwanted_) send(type, 0, payload, "remove an old route");
    for (const Ipv4 ip : missing_.cluster_ips) {
      add(RTM_NEWROUTE, encode_route(RT_TABLE_LOCAL, ip, 32), ip.str());
    }
    if (table_missing_) add(RTM_NEWROUTE, encode_route(kRoutingMark, {}, 0), "external addresses");
    for (const Frontend& each : missing_.external) add(RTM_NEWRULE, encode_rule(each), each.str());
    return std::move(outcome_);
  }

 private:
  void note(const netlink::Message& message) {
    if (message.type == RTM_NEWROUTE && !keep_route(message)) {
      unwanted_.emplace_back(RTM_DELROUTE, message.payload);
    } else if (message.type == RTM_NEWRULE && !keep_rule(message)) {
      unwanted_.emplace_back(RTM_DELRULE, message.payload);
    }
  }

  bool keep_route(const netlink::Message& message) {
    const auto header = netlink::read_as<rtmsg>(message.payload);
    if (header.rtm_protocol != kRoutingMark || header.rtm_type != RTN_LOCAL) return true;
    if (header.rtm_table == kRoutingMark) return std::exchange(table_missing_, false);
    const auto ip = read_attribute<std::uint32_t>(message.attributes<rtmsg>(), RTA_DST);
    return missing_.cluster_ips.erase({ntohl(ip)}) > 0;
  }

  bool keep_rule(const netlink::Message& message) {
    const std::string_view fields = message.attributes<fib_rule_hdr>();
    if (read_attribute<std::uint8_t>(fields, FRA_PROTOCOL) != kRoutingMark) return true;
    const Address address{{ntohl(read_attribute<std::uint32_t>(fields, FRA_DST))},
                          read_attribute<fib_rule_port_range>(fields, FRA_DPORT_RANGE).start};
    return missing_.external.erase({address, read_attribute<Protocol>(fields, FRA_IP_PROTO)}) > 0;
  }

  void add(int type, std::string_view payload, std::string_view what) {
    send(type, NLM_F_CREATE | NLM_F_APPEND, payload, fmt::format("route {} to this host", what));
  }

  void send(int type, int flags, std::string_view payload, std::string_view purpose) {
    const Result<> sent = socket_.request(type, flags, payload);
    if (!sent && outcome_) outcome_ = fail(sent.error(), "cannot {}", purpose);
  }

  netlink::Socket socket_;
  LocalRoutes missing_;
  bool table_missing_;
  std::vector<std::pair<int, std::string>> unwanted_;  // The requests that remove them.
  Result<> outcome_;
};

}  // namespace

Result<> set_local_routes(LocalRoutes wanted) {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  return RouteSetter(std::move(*socket), std::move(wanted)).run();
}

}  // namespace minion::proxy
