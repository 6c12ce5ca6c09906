// The rules that lead host ports to pods. No I/O.
#pragma once

#include "network/firewall/table.h"
#include "network/host_port.h"

namespace minion::network {

constexpr const char* kPortsTable = "minion-ports";

// By the address of their pod.
using PublishedPorts = std::map<Ipv4, std::vector<HostPort>>;

FirewallRules port_rules(const PublishedPorts& ports);

}  // namespace minion::network
