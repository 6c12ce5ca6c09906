// Topology spread constraints. The domains are those of this scheduler's nodes.
#include <algorithm>
#include <set>

#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class TopologySpreadRule : public Rule {
 public:
  explicit TopologySpreadRule(const Request& request) : pod_(request.pod) {
    for (const SpreadConstraint& constraint : pod_.spread) {
      censuses_.push_back(count_pods(constraint, request.cluster));
    }
  }

  Refusal filter(const Candidate& candidate) const override {
    for (const Census& census : censuses_) {
      const SpreadConstraint& constraint = *census.constraint;
      if (!constraint.required) continue;
      if (!candidate.node->meta.labels.contains(constraint.topology_key)) {
        return fmt::format("the node has no label {} to spread over", constraint.topology_key);
      }
      const int itself = constraint.pods && constraint.pods->matches(pod_.meta.labels) ? 1 : 0;
      if (census.at(*candidate.node) + itself - census.fewest > constraint.max_skew) {
        return fmt::format("the spread over {} would exceed maxSkew {}", constraint.topology_key,
                           constraint.max_skew);
      }
    }
    return std::nullopt;
  }

  std::int64_t score(const Candidate& candidate) const override {
    std::int64_t crowding = 0;
    for (const Census& census : censuses_) {
      if (census.constraint->required) continue;
      const bool labelled = candidate.node->meta.labels.contains(census.constraint->topology_key);
      crowding += labelled ? census.at(*candidate.node) : census.most + 1;
    }
    return -crowding;
  }

 private:
  struct Census {
    const SpreadConstraint* constraint = nullptr;
    std::map<std::string, std::int64_t> pods;  // By domain.
    std::int64_t fewest = 0;
    std::int64_t most = 0;

    std::int64_t at(const Node& node) const {
      const auto found = pods.find(node.meta.label(constraint->topology_key));
      return found != pods.end() ? found->second : 0;
    }
  };

  bool counts(const SpreadConstraint& constraint, const Node& node) const {
    const auto labelled = [&](const SpreadConstraint& each) {
      return each.required != constraint.required || node.meta.labels.contains(each.topology_key);
    };
    return std::all_of(pod_.spread.begin(), pod_.spread.end(), labelled) &&
           (!constraint.honours_node_affinity || pod_.matches_node_affinity(node)) &&
           (!constraint.honours_taints || pod_.first_repelling_taint(node) == nullptr);
  }

  Census count_pods(const SpreadConstraint& constraint, const Cluster& cluster) const {
    Census census{&constraint};
    std::set<const Node*> counted;
    for (const Node* node : cluster.nodes) {
      if (!counts(constraint, *node)) continue;
      counted.insert(node);
      census.pods.emplace(node->meta.label(constraint.topology_key), 0);
    }
    // As in Kubernetes, an empty selector counts no pod.
    const bool selects = constraint.pods && !constraint.pods->requirements.empty();
    for (const auto& [pod, node] : cluster.residents) {
      if (selects && pod->meta.uid != pod_.meta.uid && pod->meta.ns == pod_.meta.ns &&
          !pod->terminating() && counted.contains(node) &&
          constraint.pods->matches(pod->meta.labels)) {
        ++census.pods[node->meta.label(constraint.topology_key)];
      }
    }
    census.fewest = std::ssize(census.pods) < constraint.min_domains ? 0 : INT64_MAX;
    for (const auto& [domain, count] : census.pods) {
      census.fewest = std::min(census.fewest, count);
      census.most = std::max(census.most, count);
    }
    return census;
  }

  const Pod& pod_;
  std::vector<Census> censuses_;
};

}  // namespace

Plugin topology_spread_plugin() {
  return {.order = 50,
          .weight = 2,
          .lasting = true,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            if (request.pod.bound() || request.pod.spread.empty()) return nullptr;
            return std::make_unique<TopologySpreadRule>(request);
          }};
}

}  // namespace minion::scheduler
