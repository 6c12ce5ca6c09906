#include "scheduler/core/agents/node_pods.h"

namespace minion::scheduler {

NodePods::Counts NodePods::on(const TrackedAgent& agent) const {
  const Counts* counts = find_in(counts_, agent.node_name());
  return counts != nullptr ? *counts : Counts();
}

void NodePods::pod_updated(TrackedPod& tracked, const Pod* before) {
  count(*tracked.pod(), 1);
  if (before != nullptr) count(*before, -1);
}

void NodePods::pod_deleted(TrackedPod& tracked) {
  const Pod& pod = *tracked.pod();
  count(pod, -1);
  // The minion needs time to remove the pod's files.
  TrackedAgent* agent = agents_.find_by_node(pod.spec.node_name);
  if (agent != nullptr && !pod.is_mirror()) agent->shutdowns.last_busy = context_.now();
}

void NodePods::count(const Pod& pod, int step) {
  if (!pod.bound() || pod.is_mirror()) return;
  Counts& counts = counts_[pod.spec.node_name];
  counts.all += step;
  if (pod.finished()) counts.finished += step;
  if (counts.all == 0) counts_.erase(pod.spec.node_name);
}

}  // namespace minion::scheduler
