// A port of the host that leads to a port of a pod.
#pragma once

#include "common/base/json.h"
#include "common/kube/pod_spec.h"
#include "common/net/address.h"

namespace minion::network {

struct HostPort {
  std::uint8_t ip_protocol = 0;
  Address host;  // With no IP address, it is the port on all of the host's addresses.
  Port pod_port = 0;

  bool clashes_with(const HostPort& other) const;
  std::string_view protocol_name() const;  // "tcp"
  std::string str() const;
};

Result<HostPort> to_host_port(const kube::ContainerPort& port);

// In the form of CNI's portMappings.
Json encode_host_port(const HostPort& port);
Result<HostPort> decode_host_port(JsonView json);

// Whether a program on this host has the port, whose traffic the pod would take.
bool is_bound(const HostPort& port);

}  // namespace minion::network

template <>
struct fmt::formatter<minion::network::HostPort> : minion::FormatByStr {};
