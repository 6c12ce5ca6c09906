#pragma once

#include "scheduler/doctor/checks.h"

namespace minion::scheduler::doctor {

// Compares the ranges of pods and Services with each other, with the hosts' addresses and with this
// host's networks. `init` calls it before there is an API server, and so with no Nodes.
Findings find_collisions(Survey& survey, const std::vector<Subnet>& service_ranges,
                         const std::vector<Node>& nodes, const std::string& api_server_url);

}  // namespace minion::scheduler::doctor
