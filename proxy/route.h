// What should be reachable on this host: all that a data plane is told.
#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/units.h"
#include "proxy/address.h"

namespace minion::proxy {

// Sorted, and without repeats. With none, clients are refused.
using Backends = std::vector<Address>;

// When several Services name one address, the kind that is listed first wins it.
enum class FrontendKind : std::uint8_t { kClusterIp, kNodePort, kHealthCheck, kExternalIp };

// Sorted, and without repeats. They may overlap.
using SourceRanges = std::vector<Subnet>;

inline bool lets_in(const SourceRanges& ranges, Ipv4 client) {
  return std::ranges::any_of(ranges, [client](const Subnet& range) {
    return range.overlaps({client, 32});
  });
}

// What a load balancer learns from a Service's healthCheckNodePort.
struct HealthCheck {
  std::string service;  // "NAMESPACE/NAME"
  std::size_t local_endpoints = 0;

  bool operator==(const HealthCheck&) const = default;
};

struct ServiceRoute {
  FrontendKind kind = FrontendKind::kClusterIp;
  Backends backends;
  // Set by externalTrafficPolicy: Local. Clients outside this host get these instead.
  std::optional<Backends> outside_backends;
  std::chrono::seconds affinity{0};
  // If this is set, `backends` all have one port, and every route with the same name here has the
  // same addresses in it. A data plane can then store those once.
  std::string address_list;
  // If this is set, a client whose address is in none of the ranges is not served.
  std::optional<SourceRanges> sources;
  // Its port is one of Mesos's, and may be served only while the executor holds it.
  bool borrows_port = false;
  HealthCheck health_check;  // Only for that kind, which has no backends and no data plane sees.

  bool operator==(const ServiceRoute&) const = default;
};

using ServiceRoutePointer = std::shared_ptr<const ServiceRoute>;

// A null route withdraws its frontend.
using RouteChanges = std::map<Frontend, ServiceRoutePointer>;

// For all routes together, in the proxy and in the kernel.
constexpr Bytes kDefaultServicesMemory = mebibytes(64);

// A minion that is killed cannot withdraw its rules, and Mesos gives its ports to other tasks. So
// the rules of borrowed ports lapse after this long, unless a proxy renews them.
constexpr std::chrono::seconds kBorrowedPortsLease{90};

// Clients beyond these are served without affinity.
constexpr std::size_t kMostStickyClients = 65536;

}  // namespace minion::proxy
