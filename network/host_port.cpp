#include "network/host_port.h"

#include <cerrno>

#include "common/base/strings.h"
#include "common/net/sockets.h"

namespace minion::network {
namespace {

constexpr std::pair<std::string_view, std::uint8_t> kPortProtocols[] = {
    {"tcp", IPPROTO_TCP}, {"udp", IPPROTO_UDP}, {"sctp", IPPROTO_SCTP}};

bool is_port_number(int number) {
  return number > 0 && number <= 65535;
}

}  // namespace

bool HostPort::clashes_with(const HostPort& other) const {
  return ip_protocol == other.ip_protocol && host.port == other.host.port &&
         (host.ip == other.host.ip || host.ip == Ipv4() || other.host.ip == Ipv4());
}

std::string_view HostPort::protocol_name() const {
  for (const auto& [name, number] : kPortProtocols) {
    if (number == ip_protocol) return name;
  }
  return "";
}

std::string HostPort::str() const {
  return fmt::format("{}/{}", host.ip == Ipv4() ? std::to_string(host.port) : host.str(),
                     protocol_name());
}

Result<HostPort> to_host_port(const kube::ContainerPort& port) {
  const bool everywhere = port.host_ip.empty() || port.host_ip == "::";
  const std::optional<Ipv4> ip = everywhere ? Ipv4() : Ipv4::parse(port.host_ip);
  if (!ip) return fail("the hostIP \"{}\" is not an IPv4 address", printable(port.host_ip));
  for (const auto& [name, number] : kPortProtocols) {
    if (name != to_lower(port.protocol)) continue;
    if (!is_port_number(port.host_port) || !is_port_number(port.container_port)) break;
    return HostPort{
        number, {*ip, static_cast<Port>(port.host_port)}, static_cast<Port>(port.container_port)};
  }
  return fail("{}:{}/{} is not a port", port.host_port, port.container_port,
              printable(port.protocol));
}

Json encode_host_port(const HostPort& port) {
  return Json::object({{"protocol", port.protocol_name()},
                       {"hostPort", port.host.port},
                       {"containerPort", port.pod_port}})
      .set_unless_empty("hostIP", port.host.ip == Ipv4() ? "" : port.host.ip.str());
}

Result<HostPort> decode_host_port(JsonView json) {
  return to_host_port({.protocol = json["protocol"].string(),
                       .container_port = static_cast<int>(json["containerPort"].integer()),
                       .host_port = static_cast<int>(json["hostPort"].integer()),
                       .host_ip = json["hostIP"].string()});
}

// With SO_REUSEADDR only a listener is in the way of a TCP socket, and no connection that has
// ended.
bool is_bound(const HostPort& port) {
  if (port.ip_protocol == IPPROTO_SCTP) return false;
  const bool is_tcp = port.ip_protocol == IPPROTO_TCP;
  const Fd socket = open_socket(is_tcp ? Protocol::kTcp : Protocol::kUdp);
  return socket && set_option(socket, SOL_SOCKET, SO_REUSEADDR, is_tcp ? 1 : 0) &&
         !bind_to(socket, port.host) && errno == EADDRINUSE;
}

}  // namespace minion::network
