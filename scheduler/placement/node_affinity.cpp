// nodeSelector and node affinity, which is also how a DaemonSet's pod names its node.
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class NodeAffinityRule : public Rule {
 public:
  explicit NodeAffinityRule(const Pod& pod) : pod_(pod) {}

  Refusal filter(const Candidate& candidate) const override {
    if (pod_.matches_node_affinity(*candidate.node)) return std::nullopt;
    return pod_.node_selector.matches(candidate.node->meta.labels)
               ? "the node does not match the pod's node affinity"
               : "the node does not match the pod's nodeSelector";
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

std::unique_ptr<Rule> node_affinity_plugin(const Request& request) {
  // The rules are ignored during execution, and a pod that only replaces its task is executing.
  if (request.pod.bound() && request.pod.status.start_time) return nullptr;
  return std::make_unique<NodeAffinityRule>(request.pod);
}

}  // namespace minion::scheduler
