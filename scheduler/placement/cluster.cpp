#include "scheduler/placement/cluster.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// Each revision of a Deployment may bring a new query, and nothing says when one is no longer
// needed. So the cache is dropped when it is full.
constexpr std::size_t kMostCachedCounts = 4096;

std::pair<std::string, std::string> label_needed_by(const PodTerm& term) {
  if (!term.pods) return {};
  const std::vector<Requirement>& all = term.pods->requirements;
  const auto found = std::ranges::find_if(all, &Requirement::needs_one_value);
  if (found == all.end()) return {};
  return {found->key, found->values.front()};
}

bool allows(const NodeRules& rules, const Node& node) {
  return rules.matches_node_affinity(node) && rules.first_untolerated_taint(node) == nullptr;
}

TopologyCountsPointer without(const TopologyCounts& counts, const Node& node, int pods) {
  auto rest = std::make_shared<TopologyCounts>(counts);
  rest->count(node, -pods);
  return rest;
}

}  // namespace

TopologyCountsPointer Cluster::count(const PodQuery& query, const Pod& incoming) const {
  auto entry = cached_.find(query);
  if (entry == cached_.end()) {
    if (cached_.size() == kMostCachedCounts) drop_cached_counts();
    entry = cached_.emplace(query, std::make_shared<TopologyCounts>(query.topology_key)).first;
    const auto consider = [&](const AssignedPod& assigned) {
      if (counts(query, assigned)) entry->second->count(*assigned.node, 1);
    };
    if (Group* group = smallest_group(query)) {
      for (const auto& [pod, node] : group->members) consider({pod, node});
      group->cached.push_back(&*entry);
    } else {
      std::for_each(pods.begin(), pods.end(), consider);
      ungrouped_.push_back(&*entry);
    }
  }
  const AssignedPod* itself = find(incoming);
  if (itself == nullptr || !counts(query, *itself)) return entry->second;
  return without(*entry->second, *itself->node, 1);
}

std::vector<std::pair<const PodTerm*, TopologyCountsPointer>> Cluster::terms_that_select(
    const Pod& incoming) const {
  std::vector<std::pair<const PodTerm*, TopologyCountsPointer>> found;
  if (terms_.empty()) return found;
  const AssignedPod* itself = find(incoming);
  const auto look_under = [&](const Label& label) {
    const auto terms = terms_.find(label);
    if (terms == terms_.end()) return;
    for (const auto& [term, held] : terms->second) {
      if (!selects(term, incoming)) continue;
      const auto own = itself != nullptr ? std::count(itself->pod->pod_terms.begin(),
                                                      itself->pod->pod_terms.end(), term)
                                         : 0;
      found.emplace_back(&term, own == 0
                                    ? held.counts
                                    : without(*held.counts, *itself->node, static_cast<int>(own)));
    }
  };
  look_under({});
  for (const auto& [key, value] : incoming.meta.labels) look_under({key, value});
  return found;
}

std::int64_t Cluster::count_domains(const PodQuery& query) const {
  const auto [known, added] =
      domains_.try_emplace({query.topology_key, query.nodes.value_or(NodeRules())});
  if (!added) return known->second;
  TopologyCounts counts(query.topology_key);
  for (const Node* node : nodes) {
    if (allows(known->first.second, *node)) counts.count(*node, 1);
  }
  return known->second = counts.domains();
}

bool Cluster::selects(const PodTerm& term, const Pod& pod) const {
  if (!term.pods || !term.pods->matches(pod.meta.labels)) return false;
  if (std::count(term.namespaces.begin(), term.namespaces.end(), pod.meta.ns) > 0) return true;
  if (!term.namespace_selector) return false;
  const auto labels = namespace_labels->find(pod.meta.ns);
  if (labels == namespace_labels->end()) return term.namespace_selector->matches({});
  return term.namespace_selector->matches(labels->second);
}

void Cluster::add(AssignedPod assigned) {
  positions_[assigned.pod->meta.uid.str()] = {pods.size(), pods_with_affinity.size()};
  pods.push_back(assigned);
  if (!assigned.pod->pod_terms.empty()) pods_with_affinity.push_back(assigned);
  if (!assigned.pod->claims().empty())
    pods_with_claims[assigned.node->meta.name].push_back(assigned.pod);
  update_cached_counts(assigned, 1);
  update_term_counts(assigned, 1);
}

void Cluster::remove(const Pod& pod) {
  const Position position = positions_.extract(pod.meta.uid.str()).mapped();
  const AssignedPod assigned = pods[position.in_pods];
  const auto fill_gap = [&](std::vector<AssignedPod>& list, std::size_t Position::*index) {
    const AssignedPod last = list.back();
    list.pop_back();
    if (last.pod == assigned.pod) return;
    list[position.*index] = last;
    positions_.at(last.pod->meta.uid.str()).*index = position.*index;
  };
  fill_gap(pods, &Position::in_pods);
  if (!assigned.pod->pod_terms.empty()) {
    fill_gap(pods_with_affinity, &Position::in_pods_with_affinity);
  }
  if (const auto users = pods_with_claims.find(assigned.node->meta.name);
      users != pods_with_claims.end()) {
    std::erase(users->second, assigned.pod);
    if (users->second.empty()) pods_with_claims.erase(users);
  }
  update_cached_counts(assigned, -1);
  update_term_counts(assigned, -1);
}

void Cluster::set_nodes(std::vector<const Node*> all) {
  nodes = std::move(all);
  node_names_.clear();
  for (const Node* node : nodes) node_names_.insert(node->meta.name);
  drop_cached_counts();
}

void Cluster::replace_node(const Node& before, const Node& after) {
  std::replace(nodes.begin(), nodes.end(), &before, &after);
  if (before.meta.labels != after.meta.labels || before.taints != after.taints)
    drop_cached_counts();
}

void Cluster::drop_cached_counts() const {
  cached_.clear();
  ungrouped_.clear();
  groups_.clear();
  domains_.clear();
}

const AssignedPod* Cluster::find(const Pod& pod) const {
  const auto position = positions_.find(pod.meta.uid.str());
  return position != positions_.end() ? &pods[position->second.in_pods] : nullptr;
}

bool Cluster::counts(const PodQuery& query, const AssignedPod& assigned) const {
  const Pod& pod = *assigned.pod;
  const Node& node = *assigned.node;
  return (query.counts_terminating || !pod.terminating()) &&
         std::all_of(query.terms.begin(), query.terms.end(),
                     [&](const PodTerm& term) { return selects(term, pod); }) &&
         (!query.nodes || (node_names_.contains(node.meta.name) && allows(*query.nodes, node)));
}

Cluster::Group* Cluster::smallest_group(const PodQuery& query) const {
  const std::optional<Selector>& selector = query.terms.front().pods;
  if (!selector) return nullptr;
  Group* smallest = nullptr;
  for (const Requirement& requirement : selector->requirements) {
    if (!requirement.needs_one_value()) continue;
    const auto [entry, added] = groups_.try_emplace(requirement.key);
    Groups& groups = entry->second;
    for (std::size_t i = 0; added && i < pods.size(); ++i) {
      const auto [pod, node] = pods[i];
      const auto label = pod->meta.labels.find(requirement.key);
      if (label != pod->meta.labels.end()) groups[label->second].members.emplace(pod, node);
    }
    Group& group = groups[requirement.values.front()];
    if (smallest == nullptr || group.members.size() < smallest->members.size()) smallest = &group;
  }
  return smallest;
}

void Cluster::update_cached_counts(const AssignedPod& assigned, int change) {
  const auto update = [&](const std::vector<const CachedCounts::value_type*>& cached) {
    for (const auto* entry : cached) {
      if (counts(entry->first, assigned)) entry->second->count(*assigned.node, change);
    }
  };
  update(ungrouped_);
  for (const auto& [key, value] : assigned.pod->meta.labels) {
    const auto groups = groups_.find(key);
    if (groups == groups_.end()) continue;
    Group& group = groups->second[value];
    update(group.cached);
    if (change > 0) group.members.emplace(assigned.pod, assigned.node);
    if (change < 0) group.members.erase(assigned.pod);
    if (group.members.empty() && group.cached.empty()) groups->second.erase(value);
  }
}

void Cluster::update_term_counts(const AssignedPod& assigned, int change) {
  for (const PodTerm& term : assigned.pod->pod_terms) {
    const auto terms = terms_.try_emplace(label_needed_by(term)).first;
    TermCounts& held = terms->second[term];
    if (!held.counts) held.counts = std::make_shared<TopologyCounts>(term.topology_key);
    held.counts->count(*assigned.node, change);
    held.holders += change;
    if (held.holders == 0) terms->second.erase(term);
    if (terms->second.empty()) terms_.erase(terms);
  }
}

}  // namespace minion::scheduler
