// Shuts executors down: those of drained agents, those that have long been idle, and those that an
// operator names with a Node's kRetireAnnotation.
//
// The scheduler decides this, and not the executor, because only the scheduler can first stop
// launching tasks there. An upgrade has these steps, and a new scheduler can resume at any of them:
//   no more launches -> evictions -> SHUTDOWN -> the new minion works -> the annotation is removed
#pragma once

#include "scheduler/core/eviction/evict_pods.h"

namespace minion::scheduler {

class ExecutorRetirer {
 public:
  ExecutorRetirer(Context& context, AgentTable& agents) : context_(context), agents_(agents) {}

  void subscribed() { subscribed_at_ = context_.now(); }

  bool has_work() const;
  void run(const Allocations& allocations, DisruptionsAllowed& disruptions);

 private:
  void review(const AgentAllocation& allocation, DisruptionsAllowed& disruptions);
  bool is_past_idle_timeout(const TrackedAgent& agent) const;
  bool is_request_met(const AgentAllocation& allocation) const;
  void evict_for_upgrade(const AgentAllocation& allocation, DisruptionsAllowed& disruptions);

  Context& context_;
  AgentTable& agents_;
  TimePoint subscribed_at_;
};

}  // namespace minion::scheduler
