// How a minion's proxy gets the node ports that lie among its agent's Mesos ports. The proxy and
// the executor each write one file in ROOT and read the other's, so either may restart at any time.
//
//   1. The proxy lists a port as wanted.
//   2. The executor has an extension task hold it, and then lists it as granted.
//   3. The proxy lists it as served, and then serves it.
//
// The executor gives a port back to Mesos once it is neither wanted nor served.
#pragma once

#include <set>
#include <string>

#include "common/base/result.h"

namespace minion::contract {

using Ports = std::set<int>;

// Each takes a task. The scheduler gives a minion 500 for ports, and it needs some of those for its
// pods.
constexpr std::size_t kMostBorrowedNodePorts = 300;

// ROOT/node-ports.json, from the proxy.
struct NodePortClaims {
  Ports wanted;
  Ports served;  // They may have rules in the kernel, which outlast the proxy.

  bool operator==(const NodePortClaims&) const = default;
};

// A file that is missing or damaged reads as empty. Its writer then sees that, and writes it again.
NodePortClaims read_node_port_claims(const std::string& root_dir);
Result<> write_node_port_claims(const std::string& root_dir, const NodePortClaims& claims);

// ROOT/granted-ports.json, from the executor.
Ports read_granted_ports(const std::string& root_dir);
Result<> write_granted_ports(const std::string& root_dir, const Ports& granted);

}  // namespace minion::contract
