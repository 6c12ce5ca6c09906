// Taints, tolerations and cordons.
#include <algorithm>

#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class TaintsRule : public Rule {
 public:
  explicit TaintsRule(const Pod& pod)
      : pod_(pod),
        tolerates_cordon_(pod.tolerates(
            {.key = "node.kubernetes.io/unschedulable", .effect = std::string(kNoSchedule)})) {}

  Refusal filter(const Candidate& candidate) const override {
    if (candidate.node->cordoned && !tolerates_cordon_)
      return "node(s) were unschedulable (cordoned)";
    const Taint* taint = pod_.first_untolerated_taint(*candidate.node);
    if (taint == nullptr) return std::nullopt;
    return fmt::format("node(s) had untolerated taint(s) ({})", taint->str());
  }

  std::int64_t score(const Candidate& candidate) const override {
    const std::vector<Taint>& taints = candidate.node->taints;
    return -std::count_if(taints.begin(), taints.end(),
                          [&](const Taint& taint) { return !pod_.tolerates(taint); });
  }

 private:
  const Pod& pod_;
  bool tolerates_cordon_;
};

}  // namespace

Plugin taints_plugin() {
  return {.order = 30,
          .weight = 3,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            // A nodeName overrides taints. The controller manager evicts for those that are
            // NoExecute.
            if (request.pod.bound()) return nullptr;
            return std::make_unique<TaintsRule>(request.pod);
          },
          .impersonal = true};
}

}  // namespace minion::scheduler
