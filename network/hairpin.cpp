#include "network/hairpin.h"

#include <linux/netlink.h>

#include <cerrno>

#include "common/base/files.h"
#include "common/base/strings.h"
#include "common/net/netlink/links.h"

namespace minion::network {
namespace {

// A container's /sys shows its own network.
Result<int> link_number(pid_t pid, std::string_view name) {
  return read_file(fmt::format("/proc/{}/root/sys/class/net/eth0/{}", pid, name))
      .map([](const std::string& text) {
        return static_cast<int>(parse_integer(trim(text)).value_or(0));
      });
}

}  // namespace

Result<> allow_hairpin(pid_t pid) {
  const Result<int> inner = link_number(pid, "ifindex");
  const Result<int> outer = inner ? link_number(pid, "iflink") : inner;
  if (!outer) return outer.error().is_errno(ENOENT) ? Result<>() : fail(outer.error());

  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  const auto link = netlink::read_link(*socket, *outer);
  if (!link && link.error().is_errno(ENODEV)) return {};
  if (!link) return fail(link.error(), "cannot read the pod's link");
  // Under other drivers a pod's link leads to a device of the host's, which is not ours to change.
  if (link->peer != *inner || !link->is_bridge_port) return {};

  const Result<> set = netlink::set_hairpin_mode(*socket, *outer);
  if (!set) return fail(set.error(), "cannot put the pod's bridge port in hairpin mode");
  return {};
}

}  // namespace minion::network
