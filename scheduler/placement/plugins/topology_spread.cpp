// Topology spread constraints. The domains are those of this scheduler's nodes.
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

PodQuery query_of(const SpreadConstraint& constraint, const Pod& pod) {
  NodeRules nodes;
  if (constraint.honours_node_affinity) {
    nodes.node_selector = pod.node_selector;
    nodes.required_nodes = pod.required_nodes;
  }
  nodes.tolerations = constraint.honours_taints
                          ? pod.tolerations
                          : std::vector{Toleration{.op = Toleration::Operator::kExists}};
  for (const SpreadConstraint& each : pod.spread) {
    if (each.required != constraint.required) continue;
    nodes.node_selector.requirements.push_back({each.topology_key, Requirement::Operator::kExists});
  }
  PodTerm peers{.namespaces = {pod.meta.ns}};
  // As in Kubernetes, an empty selector counts no pod.
  if (constraint.pods && !constraint.pods->requirements.empty()) peers.pods = constraint.pods;
  return {.topology_key = constraint.topology_key,
          .terms = {std::move(peers)},
          .counts_terminating = false,
          .nodes = std::move(nodes)};
}

class TopologySpreadRule : public Rule {
 public:
  explicit TopologySpreadRule(const Request& request) {
    const Pod& pod = request.pod;
    for (const SpreadConstraint& constraint : pod.spread) {
      const PodQuery query = query_of(constraint, pod);
      const TopologyCountsPointer counts = request.cluster.count(query, pod);
      if (!constraint.required) {
        preferred_.push_back({&constraint, counts});
        continue;
      }
      const std::int64_t domains = request.cluster.count_domains(query);
      const bool all_have_pods = counts->domains() == domains && domains >= constraint.min_domains;
      const int itself = constraint.pods && constraint.pods->matches(pod.meta.labels) ? 1 : 0;
      limits_.push_back({{&constraint, counts},
                         (all_have_pods ? counts->fewest() : 0) + constraint.max_skew - itself,
                         fmt::format("node(s) didn't match pod topology spread constraints (the "
                                     "spread over {} would exceed maxSkew {})",
                                     constraint.topology_key, constraint.max_skew)});
    }
  }

  Refusal filter(const Candidate& candidate) const override {
    for (const Limit& limit : limits_) {
      const std::int64_t pods = limit.counts->at(*candidate.node);
      if (pods == 0 && !limit.applies_to(*candidate.node)) {
        return fmt::format(
            "node(s) didn't match pod topology spread constraints (missing required label) ({})",
            limit.constraint->topology_key);
      }
      if (pods > limit.most_pods) return limit.refusal;
    }
    return std::nullopt;
  }

  std::int64_t score(const Candidate& candidate) const override {
    std::int64_t crowding = 0;
    for (const Spread& preferred : preferred_) {
      crowding += preferred.applies_to(*candidate.node) ? preferred.counts->at(*candidate.node)
                                                        : preferred.counts->most() + 1;
    }
    return -crowding;
  }

 private:
  struct Spread {
    const SpreadConstraint* constraint = nullptr;
    TopologyCountsPointer counts;

    bool applies_to(const Node& node) const {
      return node.meta.labels.contains(constraint->topology_key);
    }
  };
  struct Limit : Spread {
    std::int64_t most_pods = 0;  // The most pods that a domain may have and still take this one.
    std::string refusal;
  };

  std::vector<Spread> preferred_;
  std::vector<Limit> limits_;
};

}  // namespace

Plugin topology_spread_plugin() {
  return {.order = 50,
          .weight = 2,
          .lasting = true,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            if (request.pod.bound() || request.pod.spread.empty()) return nullptr;
            return std::make_unique<TopologySpreadRule>(request);
          },
          .impersonal = true};
}

}  // namespace minion::scheduler
