// Reviews each pod that has changed or is due. A pod without a task is queued for one, or failed,
// or deleted, or left alone.
#pragma once

#include "scheduler/core/agents/agent_table.h"
#include "scheduler/core/queue/scheduling_queue.h"

namespace minion::scheduler {

class PodReconciler {
 public:
  PodReconciler(Context& context, const ClusterCache& cache, const AgentTable& agents,
                PodTable& pods, TaskTable& tasks, SchedulingQueue& queue)
      : context_(context),
        cache_(cache),
        agents_(agents),
        pods_(pods),
        tasks_(tasks),
        queue_(queue) {}

  void run();

  // The answer to an action::ReadPod. `fresh` is null if the pod is gone.
  void pod_read(const kube::Uid& uid, const PodPointer& fresh);
  // Deletes the mirror pods of agents that have no executor in a list requested at `asked_at`.
  void delete_stale_mirror_pods(const mesos::AgentExecutors& executors, TimePoint asked_at);

 private:
  // Both return whether the pod belongs in the queue.
  bool review_unbound_pod(const TrackedPod& tracked) const;
  bool review_bound_pod(TrackedPod& tracked);
  bool is_still_refused(const TrackedPod& tracked) const;
  bool has_port_conflict(const Pod& pod) const;

  void mark_not_ready_if_unreachable(const PodPointer& pod);
  void delete_pod(TrackedPod& tracked);
  void fail_pod(TrackedPod& tracked, PodPointer pod, const std::string& reason,
                const std::string& message);

  Context& context_;
  const ClusterCache& cache_;
  const AgentTable& agents_;
  PodTable& pods_;
  TaskTable& tasks_;
  SchedulingQueue& queue_;
};

}  // namespace minion::scheduler
