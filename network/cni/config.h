// A network's configuration, in the form that the CNI specification gives it. No I/O but the first.
#pragma once

#include "network/host_port.h"

namespace minion::network::cni {

// The list of plugins in the directory's first file by name, as other runtimes choose it. A file of
// one plugin is made into a list of one.
Result<Json> load_config(const std::string& directory);

bool can_map_ports(JsonView config);

// What one of the list's plugins reads on its standard input.
Json plugin_input(JsonView config, JsonView plugin, const std::vector<HostPort>& ports,
                  JsonView previous_result);

// The first IPv4 address that a result gives the sandbox.
std::optional<Ipv4> address_in(JsonView result);
// The names of the result's links that are the host's.
std::vector<std::string> host_links_in(JsonView result);

}  // namespace minion::network::cni
