// The rules that masquerade pods' traffic, and that keep strangers out of the flat network. No I/O.
#pragma once

#include "network/firewall/table.h"
#include "network/host_routes.h"

namespace minion::network {

constexpr const char* kMeshTable = "minion-pods";

FirewallRules mesh_rules(const HostPlan& plan);

}  // namespace minion::network
