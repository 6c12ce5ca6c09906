#include "scheduler/core/agents/tracked_agent.h"

#include <algorithm>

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

action::RecordEvent warning_about(const TrackedAgent& agent, std::string reason,
                                  std::string message) {
  const NodePointer& node = agent.node();
  return {node ? "Node" : "Agent", node ? node->meta : kube::Meta{.name = agent.info().hostname},
          true, std::move(reason), std::move(message)};
}

}  // namespace minion::scheduler
