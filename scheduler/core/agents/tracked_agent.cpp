#include "scheduler/core/agents/tracked_agent.h"

#include <algorithm>

#include "scheduler/model/find_in.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {

bool TrackedAgent::is_phantom(const mesos::ExecutorId& id) const {
  return std::ranges::count(phantoms_, id, &mesos::Executor::id) > 0;
}

bool TrackedAgent::is_asked_to_end_if_idle() const {
  return node_ && node_->meta.annotation(kRetireAnnotation) == kRetireIfIdle;
}

bool TrackedAgent::is_asked_to_upgrade() const {
  return node_ && asks_for_upgrade(node_->meta.annotation(kRetireAnnotation));
}

std::string TrackedAgent::revision() const {
  if (!executor_) return "";
  if (minion_) return minion_->revision;
  return node_ ? recorded_revision(*node_, executor_->id) : template_of(executor_->id).str();
}

std::string TrackedAgent::revision_for_pods(const Settings& settings) const {
  return executor_ ? revision() : settings.executor.id.str();
}

bool TrackedAgent::node_shows_earlier_minion() const {
  const std::string* named =
      node_ ? find_in(node_->meta.annotations, contract::kExecutorIdAnnotation) : nullptr;
  return executor_ && named != nullptr &&
         (*named != executor_->id.str() || recorded_revision(*node_, executor_->id) != revision());
}

bool TrackedAgent::is_outdated(const Settings& settings) const {
  if (!executor_) return false;
  const bool on_trial =
      minion_ && minion_->upgrade && minion_->upgrade->stage == contract::UpgradeStage::kOnTrial;
  return on_trial || revision() != settings.executor.id.str();
}

bool TrackedAgent::is_being_replaced(const Settings& settings) const {
  return is_being_upgraded(settings) &&
         (asks_for_eviction(node_->meta.annotation(kRetireAnnotation)) ||
          (minion_ && minion_->plan.method == UpgradeMethod::kEviction));
}

action::RecordEvent warning_about(const TrackedAgent& agent, std::string reason,
                                  std::string message) {
  const NodePointer& node = agent.node();
  return {node ? "Node" : "Agent", node ? node->meta : kube::Meta{.name = agent.info().hostname},
          true, std::move(reason), std::move(message)};
}

}  // namespace minion::scheduler
