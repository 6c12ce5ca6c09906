#include "scheduler/core/pods/reconcile_pods.h"

#include <algorithm>

#include "common/contract/names.h"

namespace minion::scheduler {
namespace {

using Recovery = TrackedPod::Recovery;

constexpr Duration kBetweenReviewsOfRefusals = 10s;

}  // namespace

void PodReconciler::run() {
  while (TrackedPod* tracked = pods_.take_due_for_review()) {
    mark_not_ready_if_unreachable(tracked->pod());
    const bool waits =
        !tracked->has_task() &&
        (tracked->pod()->bound() ? review_bound_pod(*tracked) : review_unbound_pod(*tracked));
    if (waits) {
      queue_.add(*tracked);
    } else {
      queue_.remove(tracked->uid());
    }
  }
}

// Kubernetes does this only when a node stops renewing its Lease. A minion that has lost only the
// master goes on renewing it.
void PodReconciler::mark_not_ready_if_unreachable(const PodPointer& pod) {
  const NodePointer& node = cache_.find_node(pod->spec.node_name);
  if (!node || !node->has_taint(contract::kUnreachableTaint)) return;
  if (!cache_.is_ours(*node) || !pod->status.ready()) return;
  context_.act(action::SetConditionFalse{pod, "Ready", contract::kUnreachableReason,
                                         contract::kUnreachableMessage});
}

// A pod that has a node here has been bound, and the watch does not show that yet.
bool PodReconciler::review_unbound_pod(const TrackedPod& tracked) const {
  const Pod& pod = *tracked.pod();
  return pod.spec.scheduler_name == context_.settings().scheduler_name && !pod.gated &&
         !pod.terminating() && !pod.finished() && tracked.node_name().empty();
}

bool PodReconciler::review_bound_pod(TrackedPod& tracked) {
  const Pod& pod = *tracked.pod();
  const NodePointer& node = cache_.find_node(pod.spec.node_name);
  if (!node || !cache_.is_ours(*node)) return false;
  if (pod.is_mirror()) {
    const TrackedAgent* agent = agents_.find_by_node(pod.spec.node_name);
    if (agent != nullptr && agent->info().connected && !agent->executor() &&
        !agent->has_pods_without_executor && !tracked.deleting) {
      context_.act(action::ListExecutors{});
    }
    return false;
  }
  if (pod.terminating()) delete_pod(tracked);
  if (pod.terminating() || pod.finished()) return false;

  // The executor writes a pod's final status just before it ends the task, and the watch may not
  // show that yet. So the pod is read from the API server before it gets another task.
  if (tracked.recovery() == Recovery::kUnchecked) {
    pods_.set_recovery(tracked, Recovery::kReading);
    context_.act(action::ReadPod{tracked.pod()});
  }
  if (tracked.recovery() != Recovery::kNeedsTask) return false;
  if (is_still_refused(tracked)) {
    pods_.review_at(context_.now() + kBetweenReviewsOfRefusals, pod.meta.uid);
    return false;
  }
  if (!pod.was_given_task() && has_port_conflict(pod)) {
    fail_pod(tracked, tracked.pod(), "NodePorts",
             "Pod was rejected: Predicate NodePorts failed: node(s) didn't have free ports for the "
             "requested pod ports");
    return false;
  }

  // It has given its room to others, and may wait for it again for as long as it takes.
  if (pod.status.refused_outright()) return true;
  const QueuedPod* queued = queue_.find(pod.meta.uid);
  const Duration timeout = context_.settings().bound_pod_timeout;
  const TimePoint deadline = (queued != nullptr ? queued->since() : context_.now()) + timeout;
  if (queued == nullptr || context_.now() < deadline) {
    pods_.review_at(deadline, pod.meta.uid);
    return true;
  }
  fail_pod(tracked, tracked.pod(), "NoMesosTask",
           fmt::format("the pod got no Mesos task on {} within {}: {}", pod.spec.node_name,
                       format_duration(timeout), queued->reason()));
  return false;
}

// A pod that can never run holds no task. It gets another when its node has another revision, which
// may accept it, and when its deadline has passed, so that the node can fail it.
bool PodReconciler::is_still_refused(const TrackedPod& tracked) const {
  if (!tracked.refusal) return false;
  const kube::PodSpec& spec = tracked.pod()->spec;
  if (spec.active_deadline && context_.now() >= tracked.refusal->at + *spec.active_deadline)
    return false;
  const TrackedAgent* agent = agents_.find_by_node(spec.node_name);
  return agent == nullptr ||
         agent->revision_for_pods(context_.settings()) == tracked.refusal->revision;
}

// As on a kubelet, of two pods that name the node and the port, the one that came first gets it.
bool PodReconciler::has_port_conflict(const Pod& pod) const {
  const HostPorts ports = fixed_host_ports(pod);
  const bool is_new = queue_.find(pod.meta.uid) == nullptr;
  const auto is_in_the_way = [&](const PortUser& other) {
    const bool waits_already = other.pod->bound() && queue_.find(other.pod->meta.uid) != nullptr;
    return other.pod != &pod && (other.is_admitted() || (is_new && waits_already)) &&
           conflict(ports, *other.ports);
  };
  return conflict(ports, context_.settings().executor.static_ports) ||
         std::ranges::any_of(cache_.cluster().port_users.on(pod.spec.node_name), is_in_the_way);
}

void PodReconciler::pod_read(const kube::Uid& uid, const PodPointer& fresh) {
  TrackedPod* tracked = pods_.find(uid);
  if (tracked == nullptr || tracked->recovery() != Recovery::kReading) return;
  pods_.set_recovery(*tracked, Recovery::kSettled);
  if (!fresh || fresh->meta.uid != uid || fresh->terminating() || fresh->finished()) return;
  // etcd has been restored, and the pod is placed again as soon as the watch shows that.
  if (!fresh->bound()) return;
  tasks_.adopt_annotated_task(*tracked, *fresh);
  if (tracked->has_task()) return;

  const bool had_task = fresh->was_given_task();
  // An executor that died may have started the containers without saying so.
  const bool may_have_run = fresh->status.start_time || (had_task && !tracked->last_ending);
  const std::string loss =
      tracked->last_failure.empty() ? "it has no Mesos task" : tracked->last_failure;
  if (tracked->last_ending == contract::TaskEndReason::kPodEnded) {
    return fail_pod(*tracked, fresh, "MesosTaskEnded", "the pod is over: " + loss);
  }
  if (fresh->status.refused_outright()) return pods_.set_recovery(*tracked, Recovery::kNeedsTask);
  const bool never_ran = tracked->last_ending == contract::TaskEndReason::kPortTaken;
  if (may_have_run && !never_ran && fresh->spec.restart_policy == kube::RestartPolicy::kNever) {
    return fail_pod(*tracked, fresh, action::kMesosTaskLost,
                    fmt::format("the pod's restartPolicy is Never, and {}", loss));
  }
  if (had_task && !tracked->refusal) {
    const std::string message = fmt::format("the pod will start again, because {}", loss);
    context_.warn(*fresh, action::kMesosTaskLost, message);
    if (fresh->status.ready()) {
      context_.act(action::SetConditionFalse{fresh, "Ready", action::kMesosTaskLost, message});
    }
  }
  pods_.set_recovery(*tracked, Recovery::kNeedsTask);
}

void PodReconciler::delete_stale_mirror_pods(const mesos::AgentExecutors& executors,
                                             TimePoint asked_at) {
  for (auto& [uid, tracked] : pods_) {
    if (!tracked.pod()->is_mirror() || tracked.first_seen() > asked_at) continue;
    const TrackedAgent* agent = agents_.find_by_node(tracked.pod()->spec.node_name);
    if (agent == nullptr || !agent->info().connected || agent->has_pods_without_executor) continue;
    const auto [first, last] = executors.equal_range(agent->id());
    if (std::all_of(first, last,
                    [&](const auto& each) { return agent->is_phantom(each.second.id); })) {
      delete_pod(tracked);
    }
  }
}

void PodReconciler::delete_pod(TrackedPod& tracked) {
  // A pod whose grace period is already zero is kept only by a finalizer.
  if (tracked.pod()->meta.deletion_grace == 0s || std::exchange(tracked.deleting, true)) return;
  context_.act(action::DeletePod{tracked.pod()});
}

void PodReconciler::fail_pod(TrackedPod& tracked, PodPointer pod, const std::string& reason,
                             const std::string& message) {
  pods_.set_recovery(tracked, Recovery::kSettled);
  context_.warn(*pod, reason, message);
  context_.act(action::FailPod{std::move(pod), reason, message});
}

}  // namespace minion::scheduler
