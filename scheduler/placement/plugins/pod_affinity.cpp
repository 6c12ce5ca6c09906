// Pod affinity and anti-affinity: the pod's own terms, and those of the pods that are there
// already.
#include <algorithm>

#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

// A number for each topology domain, which is a label's key and value.
class Domains {
 public:
  void add(const Node& node, const std::string& key, std::int64_t amount) {
    const auto label = node.meta.labels.find(key);
    if (label != node.meta.labels.end()) amounts_[key][label->second] += amount;
  }

  std::int64_t at(const Node& node, const std::string& key) const {
    const auto label = node.meta.labels.find(key);
    const auto values = amounts_.find(key);
    if (label == node.meta.labels.end() || values == amounts_.end()) return 0;
    const auto amount = values->second.find(label->second);
    return amount != values->second.end() ? amount->second : 0;
  }

  std::int64_t sum_at(const Node& node) const {
    std::int64_t sum = 0;
    for (const auto& entry : amounts_) sum += at(node, entry.first);
    return sum;
  }

  bool empty() const { return amounts_.empty(); }

 private:
  std::map<std::string, std::map<std::string, std::int64_t>> amounts_;
};

class PodAffinityRule : public Rule {
 public:
  explicit PodAffinityRule(const Request& request) : pod_(request.pod), cluster_(request.cluster) {
    for (const PodTerm& term : pod_.pod_terms) {
      if (!term.anti && term.weight == 0) required_.push_back(&term);
    }
    if (!pod_.pod_terms.empty()) {
      for (const Resident& resident : cluster_.residents) {
        if (!request.is_itself(resident)) apply_own_terms(resident);
      }
    }
    for (const Resident& resident : cluster_.residents_with_terms) {
      if (!request.is_itself(resident)) apply_terms_of(resident);
    }
    // Otherwise the first of a group of pods that want each other could never be placed.
    first_of_its_kind_ = wanted_.empty() && meets_all_required(pod_);
  }

  Refusal filter(const Candidate& candidate) const override {
    const Node& node = *candidate.node;
    for (const PodTerm* term : required_) {
      if (!node.meta.labels.contains(term->topology_key) ||
          (!first_of_its_kind_ && wanted_.at(node, term->topology_key) == 0)) {
        return "the node does not meet the pod's affinity to other pods";
      }
    }
    if (shunned_.sum_at(node) > 0) return "the pod's anti-affinity rules the node out";
    if (unwelcome_.sum_at(node) > 0) return "another pod's anti-affinity rules the node out";
    return std::nullopt;
  }

  std::int64_t score(const Candidate& candidate) const override {
    return preference_.sum_at(*candidate.node);
  }

 private:
  bool selects(const PodTerm& term, const Pod& pod) const {
    if (!term.pods || !term.pods->matches(pod.meta.labels)) return false;
    if (std::count(term.namespaces.begin(), term.namespaces.end(), pod.meta.ns) > 0) return true;
    if (!term.namespace_selector) return false;
    const auto labels = cluster_.namespace_labels->find(pod.meta.ns);
    return term.namespace_selector->matches(
        labels != cluster_.namespace_labels->end() ? labels->second : StringMap());
  }

  bool meets_all_required(const Pod& pod) const {
    return std::all_of(required_.begin(), required_.end(),
                       [&](const PodTerm* term) { return selects(*term, pod); });
  }

  void apply_own_terms(const Resident& resident) {
    if (meets_all_required(*resident.pod)) {
      for (const PodTerm* term : required_) wanted_.add(*resident.node, term->topology_key, 1);
    }
    for (const PodTerm& term : pod_.pod_terms) {
      if (!selects(term, *resident.pod)) continue;
      if (term.anti && term.weight == 0) shunned_.add(*resident.node, term.topology_key, 1);
      preference_.add(*resident.node, term.topology_key, term.anti ? -term.weight : term.weight);
    }
  }

  void apply_terms_of(const Resident& resident) {
    for (const PodTerm& term : resident.pod->pod_terms) {
      if (!selects(term, pod_)) continue;
      if (term.anti && term.weight == 0) unwelcome_.add(*resident.node, term.topology_key, 1);
      preference_.add(*resident.node, term.topology_key,
                      term.anti ? -term.weight : std::max(term.weight, 1));
    }
  }

  const Pod& pod_;
  const Cluster& cluster_;
  std::vector<const PodTerm*> required_;  // Of affinity. One and the same pod must meet them all.
  bool first_of_its_kind_ = false;
  Domains wanted_;
  Domains shunned_;
  Domains unwelcome_;
  Domains preference_;
};

}  // namespace

Plugin pod_affinity_plugin() {
  return {.order = 40,
          .weight = 2,
          .lasting = true,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            if (request.pod.bound()) return nullptr;
            return std::make_unique<PodAffinityRule>(request);
          }};
}

}  // namespace minion::scheduler
