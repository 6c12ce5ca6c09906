#include "proxy/find_host.h"

#include "common/base/strings.h"
#include "common/contract/node_file.h"

namespace minion::proxy {

Result<> find_node(const Options& options, Host& host) {
  Result<std::string> address;
  if (under_mesos()) {
    const auto node = contract::read_node_file(options.node.root_dir);
    if (!node) return fail(node.error());
    if (!*node) return {};
    host.name = (*node)->name;
    address = (*node)->ip;
    if (!options.mesos_ports_given && (*node)->mesos_ports) {
      host.mesos_ports = PortRanges::parse(*(*node)->mesos_ports).value_or(host.mesos_ports);
    }
  } else {
    host.name = own_node_name(options.node);
    address = own_node_address(options.node);
  }
  if (!address) return fail(address.error());
  host.ip = Ipv4::parse(*address);
  if (host.ip) return {};
  return fail("the node's address \"{}\" is not IPv4; give one that is with --node-ip",
              printable(*address));
}

}  // namespace minion::proxy
