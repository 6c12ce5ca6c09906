// nodeSelector and node affinity, which is also how a DaemonSet's pod names its node.
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class NodeAffinityRule : public Rule {
 public:
  explicit NodeAffinityRule(const Pod& pod) : pod_(pod) {}

  Refusal filter(const Candidate& candidate) const override {
    if (pod_.matches_node_affinity(*candidate.node)) return std::nullopt;
    return "node(s) didn't match Pod's node affinity/selector";
  }

  std::int64_t score(const Candidate& candidate) const override {
    std::int64_t sum = 0;
    for (const NodeTerm& term : pod_.preferred_nodes) {
      if (term.matches(candidate.node->meta)) sum += term.weight;
    }
    return sum;
  }

 private:
  const Pod& pod_;
};

}  // namespace

Plugin node_affinity_plugin() {
  return {.order = 20,
          .weight = 2,
          .lasting = true,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            // The rules are ignored during execution, which includes the replacement of a lost
            // task.
            const Pod& pod = request.pod;
            const bool has_rules = !pod.node_selector.requirements.empty() || pod.required_nodes ||
                                   !pod.preferred_nodes.empty();
            if (pod.has_run() || !has_rules) return nullptr;
            return std::make_unique<NodeAffinityRule>(pod);
          },
          .impersonal = true};
}

}  // namespace minion::scheduler
