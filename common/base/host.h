// The name and address that a node has when Mesos does not give it any.
#pragma once

#include <string>

#include "common/base/node_options.h"

namespace minion {

std::string own_node_name(const NodeOptions& options);

// --node-ip, or else the IPv4 address that the default route would use.
Result<std::string> own_node_address(const NodeOptions& options);

}  // namespace minion
