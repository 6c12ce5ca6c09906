#include "scheduler/core/evictions.h"

namespace minion::scheduler {
namespace {

constexpr Duration kRestAfterRefusedEviction = 10s;

std::vector<const Budget*> budgets_of(const State& state, const Pod& pod) {
  std::vector<const Budget*> found;
  for (auto each = state.budgets.lower_bound(pod.meta.ns + "/");
       each != state.budgets.end() && each->second->meta.ns == pod.meta.ns; ++each) {
    const Budget& budget = *each->second;
    if (budget.pods && budget.pods->matches(pod.meta.labels)) found.push_back(&budget);
  }
  return found;
}

}  // namespace

Result<> Allowance::take(const PodRecord& record) {
  if (state_->now < record.spared_until) return fail("{}", record.eviction_obstacle);
  const Pod& pod = *record.pod;
  const std::vector<const Budget*> budgets = budgets_of(*state_, pod);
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

void evict(State& state, PodRecord& record, std::string reason, std::string message) {
  record.eviction = {"Pod", record.pod->meta, false, std::move(reason), std::move(message)};
  state.actions.emplace_back(action::Evict{record.pod});
}

void evict_all_but_daemons(State& state, const Occupancy& occupancy, Allowance& allowance,
                           const std::string& reason, const std::string& message) {
  for (PodRecord* record : occupancy.tenants) {
    if (!record->pod->bound() || record->leaving() || record->pod->is_daemon()) continue;
    if (const auto allowed = allowance.take(*record)) {
      evict(state, *record, reason, message);
    } else {
      report_blocked_eviction(state, *record, allowed.error().message);
    }
  }
}

void note_eviction(State& state, const kube::Uid& uid, const Result<>& outcome) {
  PodRecord* record = find_in(state.pods, uid);
  if (record == nullptr || !record->eviction) return;
  if (outcome) {
    state.actions.emplace_back(*record->eviction);
    return;
  }
  record->eviction.reset();
  record->spared_until = state.now + kRestAfterRefusedEviction;
  report_blocked_eviction(state, *record, outcome.error().message);
}

void report_blocked_eviction(State& state, PodRecord& record, const std::string& why) {
  if (std::exchange(record.eviction_obstacle, why) == why) return;
  state.warn(*record.pod, "EvictionBlocked", "the pod cannot be evicted yet: " + why);
}

}  // namespace minion::scheduler
