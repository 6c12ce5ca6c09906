// The table that enforces policies, and the scripts for nft that change it. No I/O.
//
// There are two such tables, of which one is in use. To replace it whole, the other is filled in
// transactions small enough to take little memory, and one more transaction switches to it.
#pragma once

#include "network/policy/compile.h"

namespace minion::network {

constexpr std::array<const char*, 2> kPolicyTables = {"minion-policy-a", "minion-policy-b"};
// It cuts off the pods that start before the policies are known. See hold_script().
constexpr const char* kHoldTable = "minion-policy-hold";
// A table is in use if it has this chain.
constexpr std::string_view kIngressHook = "to_pods";

using MembersPointer = std::shared_ptr<const Members>;

struct PolicyTable {
  std::map<std::string, std::string> chains;
  ForEachDirection<std::map<Ipv4, std::string>> chain_of_pod;
  std::map<GroupId, MembersPointer> groups;  // With group_of_other_networks().

  // A node whose pods no policy selects has no table, so their packets pay nothing.
  bool is_needed() const { return !chains.empty(); }
};

// Each script is one transaction. They are applied in order.
using Scripts = std::vector<std::string>;

// Puts `wanted` into the table `name`, which is not in use, and removes the other tables.
Scripts replace_scripts(std::string_view name, const PolicyTable& wanted);
// Both tables are needed.
Scripts change_scripts(std::string_view name, const PolicyTable& before, const PolicyTable& after);

std::string hold_script(Ipv4 pod, Direction direction);

}  // namespace minion::network
