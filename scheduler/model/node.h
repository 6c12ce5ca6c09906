#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/units.h"
#include "common/contract/node_file.h"
#include "common/contract/pod_network.h"
#include "common/kube/meta.h"
#include "common/kube/pod_status.h"
#include "common/net/ipv4.h"
#include "scheduler/model/extended_resources.h"

namespace minion::scheduler {

constexpr std::string_view kHostnameLabel = "kubernetes.io/hostname";
constexpr std::string_view kZoneLabel = "topology.kubernetes.io/zone";
constexpr std::string_view kNoSchedule = "NoSchedule";
constexpr std::string_view kPreferNoSchedule = "PreferNoSchedule";
constexpr std::int64_t kPodsPerNode = 110;
constexpr std::uint8_t kNodeRangeLength = 24;  // Of the ranges that the scheduler allocates.

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
  std::string time_added;

  std::string str() const;  // "key=value:NoSchedule"
  bool operator==(const Taint&) const = default;
};

struct NodeSize {
  Millicpu cpu;
  Bytes memory;
  Bytes disk;

  bool operator==(const NodeSize&) const = default;
};

struct Node {
  kube::Meta meta;
  bool cordoned = false;
  std::vector<Taint> taints;
  NodeSize capacity;
  NodeSize allocatable;
  ExtendedResources extended_capacity;
  ExtendedResources extended_allocatable;
  std::string ip;
  bool ready = false;
  std::optional<Subnet> pod_cidr;         // The IPv4 one.
  std::optional<Subnet> allocated_range;  // Its kPodRangeAnnotation, unless that is garbage.
  bool has_minion_version = false;        // Whether a minion wrote its kubeletVersion.
  bool has_mounted_volumes = false;       // A minion has listed volumes as in use.
  // Only a running kubelet or minion keeps these four up to date.
  std::optional<kube::Condition> network_condition;
  std::optional<kube::Condition> policy_condition;
  std::vector<std::string> pressures;        // The types of its pressure conditions, true or not.
  std::vector<std::string> reported_fields;  // Fields of the status, such as declaredFeatures.

  bool has_taint(std::string_view key) const;
  const std::optional<Subnet>& pod_range() const {
    return allocated_range ? allocated_range : pod_cidr;
  }
  // The --pod-network of its minion, if it has one.
  std::string_view network() const;
};

using NodePointer = std::shared_ptr<const Node>;

Node decode_node(JsonView object);

inline bool is_false(const std::optional<kube::Condition>& condition) {
  return condition && !condition->holds;
}

// "the Node a", or "3 Nodes, such as a".
std::string count_nodes(std::size_t count, std::string_view example);

using contract::node_name_for;

}  // namespace minion::scheduler
