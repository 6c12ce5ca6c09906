// What a node says about itself, as the objects and patches that it sends. No I/O.
#pragma once

#include <set>
#include <string>

#include "common/contract/node_file.h"
#include "common/kube/pod.h"
#include "executor/eviction/pressure.h"
#include "executor/node/machine_info.h"

namespace minion::executor {

// Each is the attach/detach controller's name for a volume.
using VolumeNames = std::set<std::string>;

// The part of a Node's status that tells whether ours has been overwritten.
struct NodeObject {
  kube::Meta meta;
  std::vector<kube::Condition> conditions;
  std::string boot_id;
  std::string kubelet_version;
  std::string runtime_version;
  std::int64_t api_port = 0;
  Json kubelet_fields;       // A patch of the status that removes what only a kubelet reports.
  bool unreachable = false;  // The scheduler says that the master has lost its agent.
  bool cordoned = false;
  VolumeNames volumes_in_use;
  VolumeNames volumes_attached;
};

NodeObject decode_node_object(JsonView node);

struct NodeFacts {
  contract::NodeIdentity identity;
  MachineInfo machine;
  bool under_mesos = false;  // The scheduler makes the Node then, and knows its capacity.
  Pressure pressure;
  std::string runtime_version;
  std::string problem;  // Empty when the node is ready.
  int api_port = 0;
  std::string pod_network;
  std::vector<kube::Condition> network_conditions;
  VolumeNames volumes_in_use;
};

bool shows_node(const NodeObject& node, const NodeFacts& facts);
Json node_registration(const NodeFacts& facts);
Json node_status_patch(const NodeObject& node, const NodeFacts& facts, WallTime now);

}  // namespace minion::executor
