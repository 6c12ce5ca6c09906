#include "scheduler/core/eviction/evict_pods.h"

namespace minion::scheduler {
namespace {

constexpr Duration kDelayAfterRefusedEviction = 10s;

}  // namespace

Result<> DisruptionsAllowed::take(const TrackedPod& tracked) {
  if (now_ < tracked.eviction.not_before) return fail("{}", tracked.eviction.obstacle);
  const Pod& pod = *tracked.pod();
  const std::vector<const Budget*> budgets = cache_->budgets_of(pod);
  if (budgets.empty() || pod.status.phase == kube::Phase::kPending) return {};
  if (budgets.size() > 1) return fail("it has more than one PodDisruptionBudget");
  const Budget& budget = *budgets.front();
  if (!pod.status.ready() && budget.allows_unready) return {};
  if (taken_[&budget] >= budget.allowed) {
    return fail("the PodDisruptionBudget {} allows no more disruptions now", budget.meta.name);
  }
  ++taken_[&budget];
  return {};
}

void evict(Context& context, TrackedPod& tracked, std::string reason, std::string message,
           std::optional<action::Evict::Preemption> preemption) {
  tracked.eviction.requested = true;
  context.act(
      action::Evict{tracked.pod(),
                    {"Pod", tracked.pod()->meta, false, std::move(reason), std::move(message)},
                    std::move(preemption)});
}

void evict_all_but_daemons(Context& context, const AgentAllocation& allocation,
                           DisruptionsAllowed& disruptions, const std::string& reason,
                           const std::string& message) {
  for (TrackedPod* tracked : allocation.pods) {
    if (!tracked->pod()->bound() || tracked->is_leaving() || tracked->pod()->is_daemon()) continue;
    if (const auto allowed = disruptions.take(*tracked)) {
      evict(context, *tracked, reason, message);
    } else {
      report_blocked_eviction(context, *tracked, allowed.error().message);
    }
  }
}

void note_refused_eviction(Context& context, TrackedPod& tracked, const Error& refusal) {
  if (!std::exchange(tracked.eviction.requested, false)) return;
  tracked.eviction.not_before = context.now() + kDelayAfterRefusedEviction;
  report_blocked_eviction(context, tracked, refusal.message);
}

void report_blocked_eviction(Context& context, TrackedPod& tracked, const std::string& why) {
  if (std::exchange(tracked.eviction.obstacle, why) == why) return;
  context.warn(*tracked.pod(), "EvictionBlocked", "the pod cannot be evicted yet: " + why);
}

}  // namespace minion::scheduler
