#include "network/hairpin.h"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include <cerrno>

#include "common/base/strings.h"
#include "common/net/netlink.h"

namespace minion::network {
namespace {

// A container's /sys shows its own network.
Result<int> link_number(pid_t pid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/root/sys/class/net/eth0/{}", pid, name))
      .map([](const std::string& text) {
        return static_cast<int>(parse_integer(trim(text)).value_or(0));
      });
}

// Under other drivers a pod's link leads to a device of the host's, which is not ours to change.
Result<bool> is_bridge_port_of(netlink::Socket& socket, int outer, int inner) {
  bool matches = false;
  const auto note = [&](const netlink::Message& message) {
    const std::string_view fields = message.attributes<ifinfomsg>();
    const std::string_view kinds = netlink::find_attribute(fields, IFLA_LINKINFO);
    matches = netlink::read_attribute<int>(fields, IFLA_LINK) == inner &&
              netlink::read_text(netlink::find_attribute(kinds, IFLA_INFO_SLAVE_KIND)) == "bridge";
  };
  const ifinfomsg link{.ifi_index = outer};
  const Result<> asked = socket.ask(RTM_GETLINK, netlink::bytes_of(link), note);
  if (!asked && !asked.error().is_errno(ENODEV)) return fail(asked.error());
  return matches;
}

}  // namespace

Result<> allow_hairpin(pid_t pid) {
  const Result<int> inner = link_number(pid, "ifindex");
  const Result<int> outer = inner ? link_number(pid, "iflink") : inner;
  if (!outer) return outer.error().is_errno(ENOENT) ? Result<>() : fail(outer.error());

  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  const Result<bool> bridged = is_bridge_port_of(*socket, *outer, *inner);
  if (!bridged) return fail(bridged.error(), "cannot read the pod's link");
  if (!*bridged) return {};

  const ifinfomsg port{.ifi_family = AF_BRIDGE, .ifi_index = *outer};
  const std::string request =
      std::string(netlink::bytes_of(port)) +
      netlink::attribute(IFLA_PROTINFO | NLA_F_NESTED,
                         netlink::value_attribute(IFLA_BRPORT_MODE, std::uint8_t{1}));
  const Result<> set = socket->request(RTM_SETLINK, 0, request);
  if (!set) return fail(set.error(), "cannot put the pod's bridge port in hairpin mode");
  return {};
}

}  // namespace minion::network
