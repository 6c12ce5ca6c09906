// The host's side of the flat network: its own address there, the tunnel, and the routes to the
// other hosts' pods. They stay when the process ends, as the pods may.
//
// These block for as long as another program holds the kernel's lock on links and routes.
#pragma once

#include <set>

#include "common/net/address.h"
#include "network/route_plan.h"

namespace minion::network {

struct HostSurvey {
  Underlay underlay;
  std::set<Subnet> direct_routes;  // Among ours.
  bool is_set_up = false;          // Some process has called write_host() since the host started.
  bool has_pod_links = false;
  bool has_userspace_proxy = false;
  std::optional<Subnet> range_of_routed_bridge;
};

Result<HostSurvey> survey_host(Ipv4 node_ip);

struct HostPlan {
  Subnet own_range;
  Underlay underlay;
  std::optional<Port> tunnel_port;  // Without one there is no tunnel.
  bool forwards = false;
  std::optional<Routes> routes;  // If they are not known, those that the host has are left.

  int pod_mtu() const;
};

// Adds what is missing, and removes the other routes that have our mark. It replaces nobody else's
// route. It fails if no pod could use the network, and otherwise gives what is wrong with routes.
Result<std::string> write_host(const HostPlan& plan);

Result<> clear_host();

}  // namespace minion::network
