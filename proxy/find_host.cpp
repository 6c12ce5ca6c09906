#include "proxy/find_host.h"

#include <sys/socket.h>
#include <sys/utsname.h>

#include "common/base/strings.h"
#include "common/contract/node_file.h"
#include "proxy/sockets.h"

namespace minion::proxy {
namespace {

// Connecting a UDP socket chooses a route and sends nothing. The address is one for documentation.
Result<std::string> default_route_address() {
  const Fd probe = open_socket(Protocol::kUdp);
  sockaddr_in own{};
  socklen_t size = sizeof own;
  if (!probe || !begin_connect(probe, {{0xcb007101}, 9}) ||
      getsockname(probe.get(), reinterpret_cast<sockaddr*>(&own), &size) != 0) {
    return fail("this host has no default route; give its address with --node-ip");
  }
  return from_sockaddr(own).ip.str();
}

}  // namespace

std::string own_host_name(const NodeOptions& options) {
  utsname system{};
  uname(&system);
  return to_lower(options.hostname_override.empty() ? system.nodename : options.hostname_override);
}

Result<> find_node(const NodeOptions& options, Host& host) {
  Result<std::string> address = options.node_ip;
  if (under_mesos()) {
    const auto node = contract::read_node_file(options.root_dir);
    if (!node) return fail(node.error());
    if (!*node) return {};
    host.name = (*node)->name;
    address = (*node)->ip;
  } else {
    host.name = own_host_name(options);
    if (address->empty()) address = default_route_address();
  }
  if (!address) return fail(address.error());
  host.ip = Ipv4::parse(*address);
  if (host.ip) return {};
  return fail("the node's address \"{}\" is not IPv4; give one that is with --node-ip",
              printable(*address));
}

}  // namespace minion::proxy
