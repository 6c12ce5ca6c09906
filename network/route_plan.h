// Which routes a node needs to reach the pods of the others. It does no I/O.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/kube/meta.h"
#include "common/net/ipv4.h"

namespace minion::network {

// A Node, cut down to its addresses: every node holds all of them.
struct Peer {
  // The part of kube::Meta that an Informer needs.
  struct Name {
    std::string name;
    kube::Uid uid;

    const std::string& key() const { return name; }
  };

  Name meta;
  WallTime created;
  std::optional<Ipv4> ip;
  std::optional<Subnet> pods;
  bool has_other_range = false;  // One that is not IPv4.
};

Peer decode_peer(JsonView node);

// Each range of pods, with the address of its node.
using Routes = std::map<Subnet, Ipv4>;

struct RoutePlan {
  Result<Subnet> own_range;
  Routes routes;
  std::vector<std::string> problems;  // One for each node that is left out for a fault.
};

// Where one node's range holds another's range or address, the older Node wins, so that a newcomer
// cuts off no running pods. But `self` keeps its range against other ranges, and its own address.
RoutePlan plan_routes(const std::string& self, const std::vector<const Peer*>& nodes);

}  // namespace minion::network
