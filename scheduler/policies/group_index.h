// Which address groups the NetworkPolicies name, who their members are, and which of them may have
// changed. It does no I/O, and keeps no members.
#pragma once

#include <deque>
#include <set>

#include "network/policy/policy.h"
#include "scheduler/model/node.h"
#include "scheduler/model/pod.h"

namespace minion::scheduler {

using network::GroupId;

// A NetworkPolicy, as far as it matters to the scheduler.
struct PolicyGroups {
  network::Shard::Name meta;
  std::map<GroupId, network::AddressGroup> groups;
};

PolicyGroups decode_policy_groups(JsonView object);

class GroupIndex {
 public:
  using PolicyPointer = std::shared_ptr<const PolicyGroups>;

  // What one namespace's policies may have published. Its groups beyond that have no members.
  static constexpr std::size_t kMostMembersOfANamespace = 1'000'000;

  // Both are an Informer's objects, and so are always current.
  GroupIndex(const std::map<std::string, PodPointer>& pods,
             const std::map<std::string, NodePointer>& nodes)
      : pods_(pods), nodes_(nodes) {}

  // `before` is null for a new object, and `after` for a deleted one.
  void change(const PolicyPointer& before, const PolicyPointer& after);
  void change(const PodPointer& before, const PodPointer& after);
  void change(const NodePointer& before, const NodePointer& after);
  void change_namespace(const std::string& name, std::optional<StringMap> labels);
  void mark(const GroupId& group);

  // A group that may have changed. Namespaces take turns, so none can keep another waiting.
  std::optional<GroupId> take_due();

  struct Plan {
    network::Members members;
    bool complete = true;
  };
  // Nothing if the group should not be published.
  std::optional<Plan> plan(const GroupId& group);

 private:
  struct Entry {
    network::AddressGroup group;
    std::map<std::string, int> users;  // How many policies of each namespace name it.
    std::string payer;                 // The namespace that `members` count for.
    std::size_t members = 0;
  };

  bool selects_namespace(const network::AddressGroup& group, const std::string& name) const;
  std::optional<Ipv4> address_of(const Pod& pod) const;
  network::Members members_of(const network::AddressGroup& group) const;
  network::Members agents_on_other_networks() const;
  void charge(Entry& entry, std::size_t members);

  const std::map<std::string, PodPointer>& pods_;
  const std::map<std::string, NodePointer>& nodes_;
  std::map<std::string, StringMap> namespaces_;
  std::map<GroupId, Entry> entries_;
  std::map<std::string, std::set<GroupId>> by_namespace_;  // By AddressGroup::ns.
  std::map<std::string, std::size_t> members_of_namespace_;
  std::set<GroupId> incomplete_;
  std::map<std::string, std::deque<GroupId>> due_;  // By the first namespace that names them.
  std::set<GroupId> is_due_;
  std::string last_served_;
};

}  // namespace minion::scheduler
