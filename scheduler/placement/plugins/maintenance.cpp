// Keeps pods off an agent that is being emptied for maintenance, even pods that tolerate its
// cordon, since they would only be evicted again.
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class MaintenanceRule : public Rule {
 public:
  Refusal filter(const Candidate& candidate) const override {
    if (!candidate.in_maintenance) return std::nullopt;
    return "the agent has a maintenance window in Mesos";
  }
};

}  // namespace

Plugin maintenance_plugin() {
  return {.order = 25,
          .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            if (request.pod.is_daemon() || request.pod.has_run()) return nullptr;
            return std::make_unique<MaintenanceRule>();
          },
          .impersonal = true};
}

}  // namespace minion::scheduler
