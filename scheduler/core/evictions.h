// Evicting pods within their disruption budgets. The API server has the last word on each; the
// budgets are read here so that no plan counts on an eviction that it would refuse.
#pragma once

#include "scheduler/core/occupancy.h"

namespace minion::scheduler {

// What the budgets still allow, in one decision. Copy it to try a plan out.
class Allowance {
 public:
  explicit Allowance(const State& state) : state_(&state) {}

  // Counts the pod's eviction, or says what forbids it.
  Result<> take(const PodRecord& record);

 private:
  const State* state_;
  std::map<const Budget*, std::int64_t> taken_;
};

// `reason` is that of the pod's event.
void evict(State& state, PodRecord& record, std::string reason, std::string message);
void evict_all_but_daemons(State& state, const Occupancy& occupancy, Allowance& allowance,
                           const std::string& reason, const std::string& message);
void note_eviction(State& state, const kube::Uid& uid, const Result<>& outcome);

// Tells the pod's owner, unless that was the last thing said.
void report_blocked_eviction(State& state, PodRecord& record, const std::string& why);

}  // namespace minion::scheduler
