// The addresses of the pods that a NetworkPolicy's peer selects.
//
// A node may not read other nodes' pods. So the scheduler publishes each group's members, in
// ConfigMaps that are its shards, and a node reads only the groups that its own pods' policies
// name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/kube/selector.h"
#include "common/net/address.h"

namespace minion::network {

// Policies that select the same pods in the same way have the same group.
using GroupId = Id<struct GroupIdTag>;

struct NamedPort {
  std::string name;
  std::string protocol;  // "TCP"

  auto operator<=>(const NamedPort&) const = default;
};

struct AddressGroup {
  std::string ns;  // Empty if the next selects the namespaces.
  kube::Selector namespaces;
  kube::Selector pods;
  // With this the members are the pods that have such a port, each with its number for it.
  std::optional<NamedPort> port;

  GroupId id() const;
};

bool has_ports(const GroupId& group);

// During a change of mode, the addresses of the agents whose pods are not yet on the flat network.
// Their pods' traffic comes from those addresses, so no policy can tell one such pod from another.
GroupId group_of_other_networks();

// Sorted, and without repeats. The ports are zero unless has_ports().
using Members = std::vector<Address>;

constexpr std::string_view kGroupLabel = "k8s.mesosphere.io/addressGroup";
constexpr std::size_t kMembersOfAShard = 1000;  // The most on average.

std::string shards_path(std::string_view name = "");

struct Shard {
  struct Name {
    std::string ns;
    std::string name;
    kube::Uid uid;

    std::string key() const { return ns + "/" + name; }
  };

  Name meta;
  GroupId group;
  Members members;
  bool complete = true;  // It is false if the group has more members than may be published or held.
};

// By name. There is always one, which tells a node that the group has been worked out.
std::map<std::string, Json> encode_shards(const GroupId& group, const Members& members,
                                          bool complete);
Shard decode_shard(JsonView config_map);
// Every key of the group's shards in an Informer begins with this.
std::string shard_key_prefix(const GroupId& group);

}  // namespace minion::network
