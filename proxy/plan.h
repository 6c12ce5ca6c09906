// What one Service asks of this host.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "proxy/objects.h"
#include "proxy/route.h"

namespace minion::proxy {

// A Service's backends change in one transaction, which has to fit in the executor's memory.
constexpr std::size_t kMostBackends = 5000;

struct Host {
  // Under Mesos both are unknown at first. What depends on them waits.
  std::string name;
  std::optional<Ipv4> ip;

  bool host_port_endpoints = false;
  PortRanges mesos_ports;

  bool operator==(const Host&) const = default;
};

struct Plan {
  std::vector<std::pair<Frontend, Route>> routes;
  std::vector<Refusal> refusals;
};

using Slices = std::vector<std::shared_ptr<const Slice>>;

Plan plan_service(const Service& service, const Slices& slices, const Host& host);

}  // namespace minion::proxy
