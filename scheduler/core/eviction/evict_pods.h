// Evicts pods within their disruption budgets. The API server decides on each eviction. The budgets
// are read here too, so that no plan depends on an eviction that the server would refuse.
#pragma once

#include "scheduler/core/eviction/allocations.h"

namespace minion::scheduler {

// The evictions that the budgets still allow, within one decision. Copy it to try out a plan.
class DisruptionsAllowed {
 public:
  DisruptionsAllowed(const ClusterCache& cache, TimePoint now) : cache_(&cache), now_(now) {}

  // Counts the pod's eviction, or says what forbids it.
  Result<> take(const TrackedPod& tracked);

 private:
  const ClusterCache* cache_;
  TimePoint now_;
  std::map<const Budget*, std::int64_t> taken_;
};

// `reason` and `message` are those of the pod's event.
void evict(Context& context, TrackedPod& tracked, std::string reason, std::string message,
           std::optional<action::Evict::Preemption> preemption = std::nullopt);
void evict_all_but_daemons(Context& context, const AgentAllocation& allocation,
                           DisruptionsAllowed& disruptions, const std::string& reason,
                           const std::string& message);
void note_refused_eviction(Context& context, TrackedPod& tracked, const Error& refusal);

// Records an event on the pod, unless the last one gave the same cause.
void report_blocked_eviction(Context& context, TrackedPod& tracked, const std::string& why);

}  // namespace minion::scheduler
