// Shuts executors down: those of drained agents, those that have long been idle, and those that an
// operator names with a Node's kRetireAnnotation. A minion is idle if its node has no task and no
// finished pod, since only a minion can serve such a pod's logs and remove them.
//
// The scheduler decides this, and not the executor, because only the scheduler can first stop
// launching tasks there. An upgrade by eviction has these steps, and a new scheduler can resume at
// any of them:
//   no more launches -> evictions -> SHUTDOWN -> the new minion works -> the annotation is removed
#pragma once

#include "scheduler/core/agents/executors.h"
#include "scheduler/core/agents/node_pods.h"
#include "scheduler/core/eviction/evict_pods.h"

namespace minion::scheduler {

class ExecutorRetirer {
 public:
  ExecutorRetirer(Context& context, const ClusterCache& cache, AgentTable& agents,
                  ExecutorTracker& executors, const NodePods& node_pods)
      : context_(context),
        cache_(cache),
        agents_(agents),
        executors_(executors),
        node_pods_(node_pods) {}

  void subscribed() { subscribed_at_ = context_.now(); }

  bool has_work() const;
  void run(const Allocations& allocations, DisruptionsAllowed& disruptions);

 private:
  void review(const AgentAllocation& allocation, DisruptionsAllowed& disruptions);
  bool serves_logs(const TrackedAgent& agent) const;
  bool is_past_idle_timeout(const TrackedAgent& agent) const;
  bool is_request_met(const AgentAllocation& allocation) const;
  void evict_for_upgrade(const AgentAllocation& allocation, DisruptionsAllowed& disruptions);

  Context& context_;
  const ClusterCache& cache_;
  AgentTable& agents_;
  ExecutorTracker& executors_;
  const NodePods& node_pods_;
  TimePoint subscribed_at_;
};

}  // namespace minion::scheduler
