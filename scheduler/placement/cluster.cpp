#include "scheduler/placement/cluster.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

// Each new revision of a Deployment may ask a new question, and none says when it is the last.
constexpr std::size_t kMostAnswersKept = 4096;

bool names_one_label(const Requirement& requirement) {
  return requirement.op == Requirement::Operator::kIn && requirement.values.size() == 1;
}

std::pair<std::string, std::string> label_needed_by(const PodTerm& term) {
  if (!term.pods) return {};
  const std::vector<Requirement>& all = term.pods->requirements;
  const auto found = std::find_if(all.begin(), all.end(), names_one_label);
  if (found == all.end()) return {};
  return {found->key, found->values.front()};
}

bool allows(const NodeRules& rules, const Node& node) {
  return rules.matches_node_affinity(node) && rules.first_repelling_taint(node) == nullptr;
}

CensusPointer without(const Census& census, const Node& node, int pods) {
  auto rest = std::make_shared<Census>(census);
  rest->count(node, -pods);
  return rest;
}

}  // namespace

CensusPointer Cluster::count(const Question& question, const Pod& asker) const {
  auto answer = answers_.find(question);
  if (answer == answers_.end()) {
    if (answers_.size() == kMostAnswersKept) forget_answers();
    answer = answers_.emplace(question, std::make_shared<Census>(question.topology_key)).first;
    const auto consider = [&](const Resident& resident) {
      if (counts(question, resident)) answer->second->count(*resident.node, 1);
    };
    if (Group* group = smallest_group(question)) {
      for (const auto& [pod, node] : group->members) consider({pod, node});
      group->answers.push_back(&*answer);
    } else {
      std::for_each(residents.begin(), residents.end(), consider);
      answers_of_no_group_.push_back(&*answer);
    }
  }
  const Resident* itself = find(asker);
  if (itself == nullptr || !counts(question, *itself)) return answer->second;
  return without(*answer->second, *itself->node, 1);
}

std::vector<std::pair<const PodTerm*, CensusPointer>> Cluster::terms_about(const Pod& asker) const {
  std::vector<std::pair<const PodTerm*, CensusPointer>> found;
  if (terms_.empty()) return found;
  const Resident* itself = find(asker);
  const auto look_under = [&](const Label& label) {
    const auto terms = terms_.find(label);
    if (terms == terms_.end()) return;
    for (const auto& [term, held] : terms->second) {
      if (!selects(term, asker)) continue;
      const auto own = itself != nullptr ? std::count(itself->pod->pod_terms.begin(),
                                                      itself->pod->pod_terms.end(), term)
                                         : 0;
      found.emplace_back(&term, own == 0
                                    ? held.census
                                    : without(*held.census, *itself->node, static_cast<int>(own)));
    }
  };
  look_under({});
  for (const auto& [key, value] : asker.meta.labels) look_under({key, value});
  return found;
}

std::int64_t Cluster::count_domains(const Question& question) const {
  const auto [known, added] =
      domains_.try_emplace({question.topology_key, question.nodes.value_or(NodeRules())});
  if (!added) return known->second;
  Census census(question.topology_key);
  for (const Node* node : nodes) {
    if (allows(known->first.second, *node)) census.count(*node, 1);
  }
  return known->second = census.domains();
}

bool Cluster::selects(const PodTerm& term, const Pod& pod) const {
  if (!term.pods || !term.pods->matches(pod.meta.labels)) return false;
  if (std::count(term.namespaces.begin(), term.namespaces.end(), pod.meta.ns) > 0) return true;
  if (!term.namespace_selector) return false;
  const auto labels = namespace_labels->find(pod.meta.ns);
  if (labels == namespace_labels->end()) return term.namespace_selector->matches({});
  return term.namespace_selector->matches(labels->second);
}

void Cluster::add(Resident resident) {
  places_[resident.pod->meta.uid.str()] = {residents.size(), residents_with_terms.size()};
  residents.push_back(resident);
  if (!resident.pod->pod_terms.empty()) residents_with_terms.push_back(resident);
  tell_answers(resident, 1);
  tell_terms(resident, 1);
}

void Cluster::remove(const Pod& pod) {
  const Place place = places_.extract(pod.meta.uid.str()).mapped();
  const Resident resident = residents[place.in_residents];
  const auto fill_gap = [&](std::vector<Resident>& list, std::size_t Place::*index) {
    const Resident last = list.back();
    list.pop_back();
    if (last.pod == resident.pod) return;
    list[place.*index] = last;
    places_.at(last.pod->meta.uid.str()).*index = place.*index;
  };
  fill_gap(residents, &Place::in_residents);
  if (!resident.pod->pod_terms.empty()) {
    fill_gap(residents_with_terms, &Place::in_residents_with_terms);
  }
  tell_answers(resident, -1);
  tell_terms(resident, -1);
}

void Cluster::set_nodes(std::vector<const Node*> all) {
  nodes = std::move(all);
  node_names_.clear();
  for (const Node* node : nodes) node_names_.insert(node->meta.name);
  forget_answers();
}

void Cluster::replace_node(const Node& before, const Node& after) {
  std::replace(nodes.begin(), nodes.end(), &before, &after);
  if (before.meta.labels != after.meta.labels || before.taints != after.taints) forget_answers();
}

void Cluster::forget_answers() const {
  answers_.clear();
  answers_of_no_group_.clear();
  groups_.clear();
  domains_.clear();
}

const Resident* Cluster::find(const Pod& pod) const {
  const auto place = places_.find(pod.meta.uid.str());
  return place != places_.end() ? &residents[place->second.in_residents] : nullptr;
}

bool Cluster::counts(const Question& question, const Resident& resident) const {
  const Pod& pod = *resident.pod;
  const Node& node = *resident.node;
  return (question.counts_terminating || !pod.terminating()) &&
         std::all_of(question.terms.begin(), question.terms.end(),
                     [&](const PodTerm& term) { return selects(term, pod); }) &&
         (!question.nodes ||
          (node_names_.contains(node.meta.name) && allows(*question.nodes, node)));
}

Cluster::Group* Cluster::smallest_group(const Question& question) const {
  const std::optional<Selector>& selector = question.terms.front().pods;
  if (!selector) return nullptr;
  Group* smallest = nullptr;
  for (const Requirement& requirement : selector->requirements) {
    if (!names_one_label(requirement)) continue;
    const auto [entry, added] = groups_.try_emplace(requirement.key);
    Groups& groups = entry->second;
    for (std::size_t i = 0; added && i < residents.size(); ++i) {
      const auto [pod, node] = residents[i];
      const auto label = pod->meta.labels.find(requirement.key);
      if (label != pod->meta.labels.end()) groups[label->second].members.emplace(pod, node);
    }
    Group& group = groups[requirement.values.front()];
    if (smallest == nullptr || group.members.size() < smallest->members.size()) smallest = &group;
  }
  return smallest;
}

void Cluster::tell_answers(const Resident& resident, int change) {
  const auto tell = [&](const std::vector<const Answers::value_type*>& answers) {
    for (const auto* answer : answers) {
      if (counts(answer->first, resident)) answer->second->count(*resident.node, change);
    }
  };
  tell(answers_of_no_group_);
  for (const auto& [key, value] : resident.pod->meta.labels) {
    const auto groups = groups_.find(key);
    if (groups == groups_.end()) continue;
    Group& group = groups->second[value];
    tell(group.answers);
    if (change > 0) group.members.emplace(resident.pod, resident.node);
    if (change < 0) group.members.erase(resident.pod);
    if (group.members.empty() && group.answers.empty()) groups->second.erase(value);
  }
}

void Cluster::tell_terms(const Resident& resident, int change) {
  for (const PodTerm& term : resident.pod->pod_terms) {
    const auto terms = terms_.try_emplace(label_needed_by(term)).first;
    HeldTerm& held = terms->second[term];
    if (!held.census) held.census = std::make_shared<Census>(term.topology_key);
    held.census->count(*resident.node, change);
    held.holders += change;
    if (held.holders == 0) terms->second.erase(term);
    if (terms->second.empty()) terms_.erase(terms);
  }
}

}  // namespace minion::scheduler
