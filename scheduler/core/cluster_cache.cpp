#include "scheduler/core/cluster_cache.h"

#include <algorithm>

#include "scheduler/model/names.h"

namespace minion::scheduler {

ClusterCache::ClusterCache(const Context& context, RescanTimer& rescan)
    : context_(context), rescan_(rescan) {
  cluster_.namespace_labels = &namespace_labels_;
  cluster_.storage = &storage_;
  cluster_.node_ports = &services_.node_ports();
}

const NodePointer& ClusterCache::find_node(const std::string& name) const {
  static const NodePointer none;
  const NodePointer* node = find_in(nodes_, name);
  return node != nullptr ? *node : none;
}

bool ClusterCache::is_ours(const Node& node) const {
  return node.meta.annotation(kSchedulerAnnotation) == context_.settings().scheduler_name;
}

std::vector<kube::Uid> ClusterCache::pods_on(const std::string& node_name) const {
  std::vector<kube::Uid> uids;
  if (const NodePods* pods = find_in(pods_by_node_, node_name)) {
    for (const auto& [uid, entry] : pods->entries) uids.push_back(uid);
  }
  return uids;
}

std::int64_t ClusterCache::count_pods_on(const std::string& node_name) const {
  const NodePods* pods = find_in(pods_by_node_, node_name);
  return pods != nullptr ? pods->counted : 0;
}

ExtendedResources ClusterCache::free_extended_resources(const Node& node) const {
  ExtendedResources free = node.extended_allocatable;
  const NodePods* pods = free.empty() ? nullptr : find_in(pods_by_node_, node.meta.name);
  if (pods == nullptr) return free;
  for (const auto& [uid, entry] : pods->entries) {
    if (entry->assignment_.counted) take_extended(free, entry->assignment_.pod->extended);
  }
  return free;
}

bool ClusterCache::is_held_by_another(const std::string& hold, const kube::Uid& pod) const {
  const auto* claimants = find_in(claimants_, hold);
  return claimants != nullptr && std::ranges::any_of(*claimants, [&](const auto& claimant) {
           const auto& [reserved, uid] = claimant;
           return !reserved && uid != pod;
         });
}

std::vector<const Budget*> ClusterCache::budgets_of(const Pod& pod) const {
  std::vector<const Budget*> found;
  for (auto each = budgets_.lower_bound(pod.meta.ns + "/");
       each != budgets_.end() && each->second->meta.ns == pod.meta.ns; ++each) {
    const Budget& budget = *each->second;
    if (budget.pods && budget.pods->matches(pod.meta.labels)) found.push_back(&budget);
  }
  return found;
}

void ClusterCache::update_namespace(const std::string& name, std::optional<StringMap> labels) {
  if (labels) {
    namespace_labels_[name] = std::move(*labels);
  } else {
    namespace_labels_.erase(name);
  }
  cluster_.drop_cached_counts();
  rescan_.request();
}

void ClusterCache::update(const BudgetPointer& before, const BudgetPointer& after) {
  if (before) budgets_.erase(before->meta.key());
  if (after) budgets_[after->meta.key()] = after;
}

void ClusterCache::update(const ServicePointer& before, const ServicePointer& after) {
  services_.update(before, after);
  if (before && !before->node_ports.empty()) rescan_.request();
}

void ClusterCache::update_node(const std::string& name, const NodePointer& node_or_null) {
  if (node_or_null) {
    nodes_[name] = node_or_null;
  } else {
    nodes_.erase(name);
  }
  if (const NodePods* pods = find_in(pods_by_node_, name)) {
    for (const auto& [uid, entry] : pods->entries) restore(*entry);
  }
}

void ClusterCache::set_schedulable_nodes(std::vector<const Node*> nodes) {
  cluster_.set_nodes(std::move(nodes));
  rescan_.request();
}

void ClusterCache::replace_schedulable_node(const Node& before, const Node& after) {
  cluster_.replace_node(before, after);
}

void ClusterCache::assign(Entry& entry, Assignment assignment) {
  const Assignment& old = entry.assignment_;
  if (old.node_name != assignment.node_name || old.counted != assignment.counted) {
    if (old.pod) {
      const auto node = pods_by_node_.find(old.node_name);
      node->second.counted -= old.counted ? 1 : 0;
      node->second.entries.erase(old.pod->meta.uid);
      if (node->second.entries.empty()) pods_by_node_.erase(node);
    }
    if (assignment.pod) {
      NodePods& pods = pods_by_node_[assignment.node_name];
      pods.counted += assignment.counted ? 1 : 0;
      pods.entries.emplace(assignment.pod->meta.uid, &entry);
    }
  }
  entry.assignment_ = std::move(assignment);
  restore(entry);
}

void ClusterCache::assume(Entry& entry, const PodPointer& pod, const NodePointer& node) {
  if (!entry.visible_.pod)
    show(entry, {.pod = pod, .node = node, .ports = share(fixed_host_ports(*pod))});
}

void ClusterCache::restore(Entry& entry) {
  const Assignment& assignment = entry.assignment_;
  const NodePointer* node = assignment.pod ? find_in(nodes_, assignment.node_name) : nullptr;
  if (node == nullptr) return hide(entry);
  show(entry, {assignment.pod, *node, assignment.holds, assignment.reserved, assignment.ports,
               assignment.has_task});
}

void ClusterCache::show(Entry& entry, VisiblePod pod) {
  VisiblePod& visible = entry.visible_;
  if (pod == visible) return;
  if (visible.pod) cluster_.remove(*visible.pod);
  if (visible.ports) cluster_.port_users.remove(visible.node->meta.name, *visible.pod);
  for (const std::string& hold : visible.holds) change_hold(hold, visible, false);
  visible = std::move(pod);
  if (visible.pod) cluster_.add({visible.pod.get(), visible.node.get()});
  if (visible.ports) {
    cluster_.port_users.add(visible.node->meta.name,
                            {visible.pod.get(), visible.ports.get(), visible.has_task});
  }
  for (const std::string& hold : visible.holds) change_hold(hold, visible, true);
}

void ClusterCache::change_hold(const std::string& hold, const VisiblePod& pod, bool held) {
  auto& claimants = claimants_[hold];
  const std::pair claimant(pod.reserved, pod.pod->meta.uid);
  if (held) claimants.insert(claimant);
  if (!held) claimants.erase(claimant);
  if (!claimants.empty()) {
    cluster_.holders[hold] = claimants.begin()->second;
    return;
  }
  claimants_.erase(hold);
  cluster_.holders.erase(hold);
}

}  // namespace minion::scheduler
