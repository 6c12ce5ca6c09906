// What one Service asks of this host.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "proxy/objects.h"
#include "proxy/route.h"

namespace minion::proxy {

// A Service's backends change in one transaction, for which nft takes a kilobyte an element.
constexpr std::size_t kMostBackends = 5000;
// Each of a Service's frontends has a copy of its backends. This bounds their sum.
constexpr std::size_t kMostBackendCopies = 20000;

struct Host {
  // Under Mesos both are unknown at first. What depends on them waits.
  std::string name;
  std::optional<Ipv4> ip;

  // Unset, each Service uses the scheduler's slices if it has any. A proxy that systemd started may
  // be the one that serves a Mesos agent.
  std::optional<bool> host_port_endpoints;
  PortRanges mesos_ports;
  // In the userspace mode a port that is served on any address is lost to the host's programs.
  bool binds_ports = false;
  bool borrows_ports = false;  // It has an executor, which can take node ports from Mesos.
  std::string address_space;   // Of its pod network.
  std::string zone;

  bool operator==(const Host&) const = default;
};

struct Plan {
  std::vector<std::pair<Frontend, ServiceRoute>> routes;
  std::vector<Refusal> refusals;
};

using Slices = std::vector<std::shared_ptr<const Slice>>;

Plan plan_service(const Service& service, const Slices& slices, const Host& host);

}  // namespace minion::proxy
