// What each of our Nodes should look like.
#pragma once

#include "scheduler/core/network/range_allocator.h"
#include "scheduler/core/nodes/extended_status.h"

namespace minion::scheduler {

struct NodePlan {
  std::string name;
  NodePointer present;  // Null if the Node is to be created.
  bool remove = false;

  // These three hold only the entries that this scheduler manages.
  StringMap labels;
  StringMap annotations;
  std::vector<std::string> taints;  // Keys, all with the effect NoSchedule.
  std::optional<bool> cordon;       // If unset, spec.unschedulable stays as it is.

  NodeSize capacity;
  NodeSize allocatable;
  ExtendedStatusPlan extended;
  std::string ip;
  // The agent is connected and runs no minion, so the scheduler keeps the Node Ready.
  bool keep_ready = false;
  // The Node's conditions about the pod network are those of a minion that has gone.
  bool clear_network_conditions = false;
  bool unreachable = false;
  // A dead minion has left volumes, and the agent takes no other that could release them.
  // Kubernetes detaches such volumes only from a Node that is not Ready.
  bool strands_volumes = false;
};

// The labels that an agent's Node has whatever runs there.
StringMap node_labels_of(const mesos::Agent& agent);

// There are no plans while the agents or the ranges are stale.
std::vector<NodePlan> plan_nodes(const Context& context, const ClusterCache& cache,
                                 const AgentTable& agents, const RangeAllocator& ranges);

// The Nodes on which no minion runs. The scheduler renews their Leases.
std::vector<NodePointer> find_idle_nodes(const ClusterCache& cache, const AgentTable& agents);

}  // namespace minion::scheduler
