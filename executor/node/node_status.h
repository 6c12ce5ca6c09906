// What a node says about itself. The functions that build its objects do no I/O.
#pragma once

#include <string>

#include "common/contract/node_file.h"
#include "common/contract/resources.h"
#include "common/kube/pod.h"

namespace minion::executor {

struct MachineInfo {
  contract::CpuAndMemory capacity;
  Bytes disk;
  std::string kernel_version;
  std::string os_image;
  std::string architecture;  // As Go spells it.
  std::string machine_id;
  std::string boot_id;
  std::string cgroup_version;  // "v1" or "v2". To Mesos a hybrid host has v1.
};

// The disk is the one that holds `root_dir`.
MachineInfo read_machine_info(const std::string& root_dir);

// By a kubelet's default thresholds.
struct Pressure {
  bool memory = false;
  bool disk = false;
  bool pids = false;
};

Pressure measure_pressure(const std::string& root_dir);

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
};

NodeObject decode_node_object(JsonView node);

struct NodeFacts {
  contract::NodeIdentity identity;
  MachineInfo machine;
  bool under_mesos = false;  // The scheduler makes the Node then, and knows its capacity.
  std::string root_dir;
  Pressure pressure;
  std::string runtime_version;
  std::string problem;  // Empty when the node is ready.
  int api_port = 0;
};

bool shows_node(const NodeObject& node, const NodeFacts& facts);
Json node_registration(const NodeFacts& facts);
Json node_status_patch(const NodeObject& node, const NodeFacts& facts, WallTime now);

}  // namespace minion::executor
