// A NetworkPolicy, with its peers reduced to ranges of addresses and the ids of groups.
#pragma once

#include <array>
#include <functional>

#include "common/kube/events.h"
#include "network/policy/address_group.h"

namespace minion::network {

constexpr const char* kPoliciesPath = "/apis/networking.k8s.io/v1/networkpolicies";

// A policy that needs more groups than this allows nothing.
constexpr std::size_t kMostGroupsOfAPolicy = 500;

enum class Direction : std::uint8_t { kIngress, kEgress };
constexpr std::array<Direction, 2> kDirections = {Direction::kIngress, Direction::kEgress};

template <class T>
struct ForEachDirection : std::array<T, kDirections.size()> {
  T& operator[](Direction direction) { return this->at(static_cast<std::size_t>(direction)); }
  const T& operator[](Direction direction) const {
    return this->at(static_cast<std::size_t>(direction));
  }
};

struct AddressRange {
  Ipv4 first;
  Ipv4 last;

  bool operator==(const AddressRange&) const = default;
};

constexpr AddressRange kAllAddresses{{0}, {0xffffffff}};

struct PortRange {
  std::string_view protocol;  // "tcp"
  Port first = 0;
  Port last = 65535;
};

// It allows traffic with any of its peers on any of its ports.
struct PolicyRule {
  std::vector<AddressRange> ranges;
  std::vector<GroupId> groups;

  bool all_ports = false;
  std::vector<PortRange> ports;
  std::vector<NamedPort> named_ports;
  // For egress, where a name means the destination's port: one group for each name and peer.
  std::vector<std::pair<std::string_view, GroupId>> port_groups;  // With the protocol.
};

struct Policy {
  Shard::Name meta;
  std::int64_t generation = 0;
  kube::Selector pods;
  // It isolates its pods in each direction for which it has a list.
  ForEachDirection<std::optional<std::vector<PolicyRule>>> rules;
  bool too_large = false;  // It has lost its rules, so it only isolates.

  kube::ObjectReference reference() const;
};

// `on_group` is told of each group that the result names.
using OnGroup = std::function<void(const GroupId& id, const AddressGroup& group)>;
Policy decode_policy(JsonView object, const OnGroup& on_group = nullptr);

// For Informer::bound().
Bytes held_size(const Policy& policy);
Policy cut_down(const Policy& policy);

// The reason of the Warning event on a policy that is not enforced as it is written.
constexpr std::string_view kNotEnforced = "NotEnforced";

}  // namespace minion::network
