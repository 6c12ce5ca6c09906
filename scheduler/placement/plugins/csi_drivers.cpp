// A pod goes only where the drivers of its volumes have registered, and can attach that many more.
//
// kube-scheduler takes a node without the driver for one without a limit. Here that would be every
// agent whose minion has yet to start. MinionStarter sees to it that such an agent gets one.
#include "scheduler/model/find_in.h"
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class CsiDriversRule : public Rule {
 public:
  CsiDriversRule(const Request& request, std::set<CsiUse> uses)
      : request_(request), storage_(*request.cluster.storage), uses_(std::move(uses)) {}

  Refusal filter(const Candidate& candidate) const override {
    const std::string& node = candidate.node->meta.name;
    std::map<std::string_view, std::int64_t> limits;
    for (const CsiUse& use : uses_) {
      const auto limit = storage_.attach_limit(node, use.driver);
      if (!limit)
        return fmt::format("node(s) didn't have the CSI driver {} registered", use.driver);
      if (!use.id.empty() && *limit < INT64_MAX) limits.emplace(use.driver, *limit);
    }
    if (limits.empty()) return std::nullopt;

    std::set<CsiUse> there = uses_on(node);
    // A node that is past its limit still takes a pod that needs nothing more attached.
    std::set<std::string_view> growing;
    for (const CsiUse& use : uses_) {
      if (!use.id.empty() && there.insert(use).second) growing.insert(use.driver);
    }
    for (const auto& [driver, limit] : limits) {
      const auto counts = [name = driver](const CsiUse& use) {
        return use.driver == name && !use.id.empty();
      };
      if (growing.contains(driver) && std::ranges::count_if(there, counts) > limit) {
        return fmt::format("node(s) exceed max volume count (of the CSI driver {})", driver);
      }
    }
    return std::nullopt;
  }

 private:
  std::set<CsiUse> uses_on(const std::string& node) const {
    std::set<CsiUse> uses = storage_.attached_to(node);
    if (const auto* pods = find_in(request_.cluster.pods_with_claims, node)) {
      for (const Pod* pod : *pods) {
        if (pod->meta.uid != request_.pod.meta.uid) uses.merge(storage_.csi_uses_of(*pod));
      }
    }
    return uses;
  }

  Request request_;
  const Storage& storage_;
  std::set<CsiUse> uses_;
};

}  // namespace

// A pod that is bound has no other node to go to. Its task starts the minion, and so the driver.
Plugin csi_drivers_plugin() {
  return {.order = 35, .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            std::set<CsiUse> uses = request.cluster.storage->csi_uses_of(request.pod);
            if (uses.empty() || request.pod.bound()) return nullptr;
            return std::make_unique<CsiDriversRule>(request, std::move(uses));
          }};
}

}  // namespace minion::scheduler
