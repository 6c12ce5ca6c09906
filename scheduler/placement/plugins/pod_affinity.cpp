// Pod affinity and anti-affinity: the pod's own terms, and those of the pods that are there
// already.
#include <algorithm>

#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class PodAffinityRule : public Rule {
 public:
  explicit PodAffinityRule(const Request& request) {
    const Pod& pod = request.pod;
    const Cluster& cluster = request.cluster;
    // One and the same pod must meet all required terms of affinity.
    std::vector<PodTerm> required;
    for (const PodTerm& term : pod.pod_terms) {
      if (!term.anti && term.weight == 0) {
        required.push_back(term);
      } else {
        weigh(term, cluster.count({term.topology_key, {term}}, pod), own_anti_affinity_);
      }
    }
    for (const PodTerm& term : required) {
      const TopologyCountsPointer counts = cluster.count({term.topology_key, required}, pod);
      required_affinity_.emplace_back(term.topology_key, counts);
      if (counts->domains() > 0 || !cluster.selects(term, pod)) first_of_its_kind_ = false;
    }
    for (const auto& [term, counts] : cluster.terms_that_select(pod))
      weigh(*term, counts, others_anti_affinity_);
  }

  Refusal filter(const Candidate& candidate) const override {
    const Node& node = *candidate.node;
    for (const auto& [key, counts] : required_affinity_) {
      if (!node.meta.labels.contains(key) || (!first_of_its_kind_ && counts->at(node) == 0)) {
        return "node(s) didn't match pod affinity rules";
      }
    }
    const auto is_there = [&](const TopologyCountsPointer& counts) { return counts->at(node) > 0; };
    if (std::any_of(own_anti_affinity_.begin(), own_anti_affinity_.end(), is_there)) {
      return "node(s) didn't match pod anti-affinity rules";
    }
    if (std::any_of(others_anti_affinity_.begin(), others_anti_affinity_.end(), is_there)) {
      return "node(s) didn't satisfy existing pods anti-affinity rules";
    }
    return std::nullopt;
  }

  std::int64_t score(const Candidate& candidate) const override {
    std::int64_t sum = 0;
    for (const auto& [weight, counts] : preferences_) sum += weight * counts->at(*candidate.node);
    return sum;
  }

 private:
  // Another pod's required affinity to this one counts as a preference of weight 1.
  void weigh(const PodTerm& term, const TopologyCountsPointer& counts,
             std::vector<TopologyCountsPointer>& forbidden) {
    if (term.anti && term.weight == 0) {
      forbidden.push_back(counts);
    } else {
      preferences_.emplace_back(term.anti ? -term.weight : std::max(term.weight, 1), counts);
    }
  }

  std::vector<std::pair<std::string, TopologyCountsPointer>> required_affinity_;
  // Whether the pod matches its own terms and no other pod does yet. It may then go to any domain,
  // or the first of a group of pods with affinity to each other could never be placed.
  bool first_of_its_kind_ = true;
  std::vector<TopologyCountsPointer> own_anti_affinity_;
  std::vector<TopologyCountsPointer> others_anti_affinity_;
  std::vector<std::pair<std::int64_t, TopologyCountsPointer>> preferences_;
};

}  // namespace

Plugin pod_affinity_plugin() {
  return {.order = 40,
          .weight = 2,
          .lasting = true,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            const bool any_terms =
                !request.pod.pod_terms.empty() || !request.cluster.pods_with_affinity.empty();
            if (request.pod.bound() || !any_terms) return nullptr;
            return std::make_unique<PodAffinityRule>(request);
          },
          .impersonal = true};
}

}  // namespace minion::scheduler
