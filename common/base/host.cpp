#include "common/base/host.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/utsname.h>

#include <array>
#include <cerrno>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion {

std::string own_node_name(const NodeOptions& options) {
  utsname system{};
  uname(&system);
  return to_lower(options.hostname_override.empty() ? system.nodename : options.hostname_override);
}

Result<std::string> own_node_address(const NodeOptions& options) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(9)};
  if (!options.node_ip.empty()) {
    if (inet_pton(AF_INET, options.node_ip.c_str(), &address.sin_addr) == 1) return options.node_ip;
    return fail("--node-ip: \"{}\" is not an IPv4 address", printable(options.node_ip));
  }
  // Connecting a UDP socket chooses a route and sends nothing. The address is one for
  // documentation.
  inet_pton(AF_INET, "203.0.113.1", &address.sin_addr);
  const Fd probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (connect(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0) {
    return fail(Error{.message = "this host has no default route; give its address with --node-ip",
                      .code = errno_code(ENETUNREACH)});
  }
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &address.sin_addr, text.data(), text.size());
}

}  // namespace minion
