// Turns the policies that select this node's pods into chains of nftables. No I/O.
#pragma once

#include <set>

#include "common/kube/pod_spec.h"
#include "network/policy/policy.h"

namespace minion::network {

// What a policy can see of a pod on this node.
struct LocalPod {
  kube::Uid uid;
  std::string ns;
  StringMap labels;
  std::vector<kube::ContainerPort> ports;
  Ipv4 address;

  bool operator==(const LocalPod&) const = default;
};

// As an Informer holds them, by "NAMESPACE/NAME".
using Policies = std::map<std::string, std::shared_ptr<const Policy>>;

std::vector<const Policy*> policies_that_select(const Policies& policies, const LocalPod& pod);

struct CompiledPolicies {
  // By name. A name is a hash of the rules, so pods with the same policies share a chain, and a
  // chain never changes. It comes after those that it jumps to.
  std::map<std::string, std::string> chains;
  ForEachDirection<std::map<Ipv4, std::string>> chain_of_pod;  // Only those that are isolated.
  std::set<GroupId> groups;                                    // Those that the chains look in.

  // The groups that they would look in if memory were not short.
  std::set<GroupId> wanted_groups;
  // The policies that allow less than they say, by their keys, each with the reason.
  StringMap refusals;
};

// What a node knows of a group.
struct GroupSize {
  std::size_t members = 0;
  std::string problem;  // Why it has fewer members than it should. It completes "because ...".
};

// For the rules and the groups' members, in the kernel and the executor together.
constexpr Bytes kPolicyMemory = mebibytes(32);

// While they would take more than `memory`, the namespace that takes the most has its isolated pods
// cut off, so one tenant's policies cannot cost another anything.
CompiledPolicies compile_policies(const Policies& policies, const std::vector<LocalPod>& pods,
                                  const std::function<GroupSize(const GroupId&)>& size_of,
                                  Bytes memory = kPolicyMemory);

}  // namespace minion::network
