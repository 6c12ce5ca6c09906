// What the scheduler reads from a minion's command line.
#pragma once

#include "common/base/json.h"

namespace minion::scheduler {

// The last value of each flag. The scheduler's own are all written --name=value, but a --minion-arg
// may be a bare switch, or have its value in the next argument.
StringMap flags_in(const std::vector<std::string>& arguments);

// How a node's pods get their addresses, and which addresses its proxy sends Services to.
struct NetworkMode {
  std::string network;
  bool host_port_endpoints = false;

  // Whether one list of a Service's backends is right for nodes of both modes.
  bool agrees_with(const NetworkMode& other) const;
};

// Only a scheduler of the first release leaves these flags out, so that release's defaults apply.
NetworkMode network_mode_in(const StringMap& flags);

}  // namespace minion::scheduler
