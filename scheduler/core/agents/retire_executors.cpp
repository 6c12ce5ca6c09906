#include "scheduler/core/agents/retire_executors.h"

#include <algorithm>

#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr Duration kBetweenShutdowns = 10s;
// An agent that is asked this often has had twice the time after which it destroys an executor.
constexpr int kMostUnansweredShutdowns = 2 * kShutdownGrace / kBetweenShutdowns;

// The pods' annotations name every task except those that are about to be bound. A new scheduler
// learns of those from reconciliation, which has no end marker, so it waits this long.
constexpr Duration kTimeToLearnOfTasks = 10s;

bool has_open_request(const TrackedAgent& agent) {
  return !agent.request_closed && (agent.is_asked_to_end_if_idle() || agent.is_asked_to_upgrade());
}

// A DaemonSet would only replace an evicted pod, so in an upgrade its pod ends with the executor.
std::size_t tasks_to_wait_for(const AgentAllocation& allocation, bool upgrading) {
  if (!upgrading) return allocation.tasks;
  const auto daemons = std::ranges::count_if(
      allocation.pods, [](const TrackedPod* tracked) { return tracked->pod()->is_daemon(); });
  return allocation.tasks - static_cast<std::size_t>(daemons);
}

}  // namespace

bool ExecutorRetirer::has_work() const {
  return std::any_of(agents_.begin(), agents_.end(), [this](const auto& entry) {
    const TrackedAgent& agent = entry.second;
    return agent.is_retiring() || agent.is_drained() || has_open_request(agent) ||
           (agent.executor() && (agent.info().draining || is_past_idle_timeout(agent)));
  });
}

void ExecutorRetirer::run(const Allocations& allocations, DisruptionsAllowed& disruptions) {
  for (const auto& [id, allocation] : allocations) {
    TrackedAgent& agent = *allocation.agent;
    if (allocation.tasks > 0 || !agent.info().connected) agent.shutdowns.last_busy = context_.now();
    if (agent.info().connected) review(allocation, disruptions);
  }
}

void ExecutorRetirer::review(const AgentAllocation& allocation, DisruptionsAllowed& disruptions) {
  TrackedAgent& agent = *allocation.agent;
  const TimePoint now = context_.now();
  if (has_open_request(agent)) agent.request_closed = is_request_met(allocation);
  const bool upgrading = agent.is_being_replaced(context_.settings());
  if (upgrading) evict_for_upgrade(allocation, disruptions);
  // An agent goes on draining, and drops every launch, until its last executor has gone. That is so
  // even after the master has called it drained and an operator has reactivated it.
  const bool drained = agent.executor() && (agent.is_drained() || agent.info().draining);
  const bool retiring =
      agent.executor() && (drained || upgrading || is_past_idle_timeout(agent) ||
                           (has_open_request(agent) && agent.is_asked_to_end_if_idle()));
  agents_.set_retirement(agent, drained, retiring);

  if (!retiring || tasks_to_wait_for(allocation, upgrading) > 0 ||
      now < agent.shutdowns.last_sent + kBetweenShutdowns ||
      (!drained && now < subscribed_at_ + kTimeToLearnOfTasks)) {
    return;
  }
  int& unanswered = agent.shutdowns.unanswered;
  unanswered = agents_.has_minion_task(agent) ? 0 : unanswered + 1;
  if (unanswered > kMostUnansweredShutdowns) executors_.suspect_phantom(agent);
  if (!agent.executor()) return;
  agent.shutdowns.last_sent = now;
  context_.call(mesos::call::Shutdown{agent.executor()->id, agent.id()});
  // Mesos sends no event if the executor had ended already.
  context_.act(action::ListExecutors{});
}

// An agent that is leaving the cluster takes its logs along.
bool ExecutorRetirer::serves_logs(const TrackedAgent& agent) const {
  return node_pods_.on(agent).finished > 0 && agent.is_admitted() && !agent.is_in_maintenance();
}

bool ExecutorRetirer::is_past_idle_timeout(const TrackedAgent& agent) const {
  const Duration timeout = context_.settings().idle_executor_timeout;
  const bool wanted_anyway =
      agent.is_admitted() && wants_minions_everywhere(context_.settings(), cache_.services());
  return timeout > 0s && !wanted_anyway && !agent.is_asked_to_upgrade() &&
         std::max(agent.shutdowns.last_busy, subscribed_at_) + timeout <= context_.now() &&
         !serves_logs(agent);
}

// Whether nothing is left to do for the Node's kRetireAnnotation.
bool ExecutorRetirer::is_request_met(const AgentAllocation& allocation) const {
  const TrackedAgent& agent = *allocation.agent;
  if (agent.is_executor_in_doubt()) return false;
  if (agent.is_asked_to_end_if_idle())
    return !agent.executor() || allocation.tasks > 0 || serves_logs(agent);
  // While there is a minion, MinionUpgrader decides.
  return !agent.executor() &&
         (agent.is_in_maintenance() || agent.info().deactivated || !agent.is_admitted());
}

// The command `roll` checks for pods without a controller first, but one may have been launched
// since.
void ExecutorRetirer::evict_for_upgrade(const AgentAllocation& allocation,
                                        DisruptionsAllowed& disruptions) {
  const TrackedAgent& agent = *allocation.agent;
  if (!asks_for_force(agent.node()->meta.annotation(kRetireAnnotation))) {
    for (TrackedPod* tracked : allocation.pods) {
      if (!tracked->pod()->controller.empty() || tracked->is_leaving()) continue;
      return report_blocked_eviction(context_, *tracked, "no controller would replace it");
    }
  }
  evict_all_but_daemons(context_, allocation, disruptions, "MinionUpgrade",
                        fmt::format("evicted, because {} gets a new minion", agent.node_name()));
}

}  // namespace minion::scheduler
