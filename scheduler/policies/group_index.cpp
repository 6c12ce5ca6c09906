#include "scheduler/policies/group_index.h"

#include <algorithm>

#include "common/contract/names.h"
#include "network/peers.h"
#include "scheduler/model/find_in.h"

namespace minion::scheduler {
namespace {

bool is_on_other_network(const Node& node) {
  const StringMap& annotations = node.meta.annotations;
  return annotations.contains(contract::kSchedulerAnnotation) &&
         annotations.contains(contract::kPodNetworkAnnotation) &&
         !contract::is_flat(node.network());
}

void add_named_ports(const Pod& pod, const network::NamedPort& wanted, Ipv4 address,
                     network::Members& members) {
  for (const kube::Container& container : pod.spec.containers) {
    if (container.role == kube::Container::Role::kInit) continue;
    for (const kube::ContainerPort& port : container.ports) {
      if (port.name != wanted.name || port.protocol != wanted.protocol) continue;
      members.push_back({address, static_cast<minion::Port>(port.container_port)});
    }
  }
}

}  // namespace

PolicyGroups decode_policy_groups(JsonView object) {
  PolicyGroups decoded;
  network::Policy policy = network::decode_policy(
      object,
      [&](const GroupId& id, const network::AddressGroup& group) { decoded.groups[id] = group; });
  decoded.meta = std::move(policy.meta);
  return decoded;
}

void GroupIndex::change(const PolicyPointer& before, const PolicyPointer& after) {
  if (after) {
    for (const auto& [id, group] : after->groups) {
      const auto [entry, is_new] = entries_.try_emplace(id, Entry{group});
      ++entry->second.users[after->meta.ns];
      by_namespace_[group.ns].insert(id);
      if (is_new) mark(id);
    }
  }
  if (!before) return;
  for (const auto& [id, group] : before->groups) {
    Entry& entry = entries_.at(id);
    if (--entry.users.at(before->meta.ns) > 0) continue;
    mark(id);
    entry.users.erase(before->meta.ns);
    if (!entry.users.empty()) continue;
    charge(entry, 0);
    entries_.erase(id);
    by_namespace_.at(group.ns).erase(id);
    if (by_namespace_.at(group.ns).empty()) by_namespace_.erase(group.ns);
    // There may now be room for these.
    for (const GroupId& other : std::exchange(incomplete_, {})) mark(other);
  }
}

void GroupIndex::change(const PodPointer& before, const PodPointer& after) {
  if (entries_.empty()) return;
  if (before && after && before->meta.labels == after->meta.labels &&
      before->status.pod_ip == after->status.pod_ip && before->finished() == after->finished()) {
    return;
  }
  for (const Pod* pod : {before.get(), after.get()}) {
    if (pod == nullptr || pod->status.pod_ip.empty()) continue;
    for (const std::string& ns : {pod->meta.ns, std::string()}) {
      const std::set<GroupId>* groups = find_in(by_namespace_, ns);
      if (groups == nullptr) continue;
      for (const GroupId& id : *groups) {
        const network::AddressGroup& group = entries_.at(id).group;
        if (group.pods.matches(pod->meta.labels) && selects_namespace(group, pod->meta.ns))
          mark(id);
      }
    }
  }
}

void GroupIndex::change(const NodePointer& before, const NodePointer& after) {
  if (!before || !after || before->network() != after->network() || before->ip != after->ip ||
      is_on_other_network(*before) != is_on_other_network(*after) ||
      before->pod_range() != after->pod_range()) {
    mark(network::group_of_other_networks());
  }
}

void GroupIndex::change_namespace(const std::string& name, std::optional<StringMap> labels) {
  const StringMap* before = find_in(namespaces_, name);
  if (const std::set<GroupId>* groups = find_in(by_namespace_, std::string())) {
    for (const GroupId& id : *groups) {
      const kube::Selector& selector = entries_.at(id).group.namespaces;
      const bool was_selected = before != nullptr && selector.matches(*before);
      if (was_selected != (labels && selector.matches(*labels))) mark(id);
    }
  }
  if (labels) {
    namespaces_[name] = std::move(*labels);
  } else {
    namespaces_.erase(name);
  }
}

void GroupIndex::mark(const GroupId& group) {
  if (!is_due_.insert(group).second) return;
  const Entry* entry = find_in(entries_, group);
  due_[entry != nullptr ? entry->users.begin()->first : ""].push_back(group);
}

std::optional<GroupId> GroupIndex::take_due() {
  if (due_.empty()) return std::nullopt;
  auto next = due_.upper_bound(last_served_);
  if (next == due_.end()) next = due_.begin();
  last_served_ = next->first;
  GroupId group = std::move(next->second.front());
  next->second.pop_front();
  if (next->second.empty()) due_.erase(next);
  is_due_.erase(group);
  return group;
}

std::optional<GroupIndex::Plan> GroupIndex::plan(const GroupId& group) {
  incomplete_.erase(group);
  if (group == network::group_of_other_networks()) {
    Plan plan{agents_on_other_networks()};
    return plan.members.empty() ? std::nullopt : std::optional(std::move(plan));
  }
  const auto found = entries_.find(group);
  if (found == entries_.end()) return std::nullopt;
  Entry& entry = found->second;
  network::Members members = members_of(entry.group);
  charge(entry, 0);
  // The namespace with the most room pays, so that none can spoil a group that others name too.
  const auto spent_by = [this](const auto& user) {
    const std::size_t* spent = find_in(members_of_namespace_, user.first);
    return spent != nullptr ? *spent : 0;
  };
  const auto payer = std::ranges::min_element(entry.users, {}, spent_by);
  if (spent_by(*payer) + members.size() > kMostMembersOfANamespace) {
    incomplete_.insert(group);
    return Plan{.complete = false};
  }
  entry.payer = payer->first;
  charge(entry, members.size());
  return Plan{std::move(members)};
}

void GroupIndex::charge(Entry& entry, std::size_t members) {
  std::size_t& spent = members_of_namespace_[entry.payer];
  spent = spent - std::exchange(entry.members, members) + members;
  if (spent == 0) members_of_namespace_.erase(entry.payer);
}

bool GroupIndex::selects_namespace(const network::AddressGroup& group,
                                   const std::string& name) const {
  if (!group.ns.empty()) return group.ns == name;
  const StringMap* labels = find_in(namespaces_, name);
  return labels != nullptr && group.namespaces.matches(*labels);
}

// A pod on the host's network or on Docker's has an address that is not its own alone.
std::optional<Ipv4> GroupIndex::address_of(const Pod& pod) const {
  const auto address = pod.finished() ? std::nullopt : Ipv4::parse(pod.status.pod_ip);
  if (!address || pod.spec.host_network) return std::nullopt;
  const NodePointer* node = find_in(nodes_, pod.spec.node_name);
  if (node == nullptr) return address;
  const std::optional<Subnet>& range = (*node)->pod_range();
  return range && range->contains(*address) ? address : std::nullopt;
}

network::Members GroupIndex::members_of(const network::AddressGroup& group) const {
  network::Members members;
  const auto add_pods_of = [&](const std::string& ns) {
    for (auto each = pods_.lower_bound(ns + "/");
         each != pods_.end() && each->second->meta.ns == ns; ++each) {
      const Pod& pod = *each->second;
      const auto address = group.pods.matches(pod.meta.labels) ? address_of(pod) : std::nullopt;
      if (address && group.port) add_named_ports(pod, *group.port, *address, members);
      if (address && !group.port) members.push_back({*address});
    }
  };
  if (!group.ns.empty()) {
    add_pods_of(group.ns);
  } else {
    for (const auto& [name, labels] : namespaces_) {
      if (group.namespaces.matches(labels)) add_pods_of(name);
    }
  }
  std::ranges::sort(members);
  members.erase(std::unique(members.begin(), members.end()), members.end());
  return members;
}

network::Members GroupIndex::agents_on_other_networks() const {
  std::set<Address> addresses;
  bool any_is_flat = false;
  for (const auto& [name, node] : nodes_) {
    any_is_flat = any_is_flat || contract::is_flat(node->network());
    if (!is_on_other_network(*node)) continue;
    if (const auto ip = Ipv4::parse(node->ip)) addresses.insert({*ip});
    if (const auto& range = node->pod_range()) addresses.insert({network::own_address_in(*range)});
  }
  return any_is_flat ? network::Members(addresses.begin(), addresses.end()) : network::Members();
}

}  // namespace minion::scheduler
