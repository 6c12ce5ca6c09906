#include "scheduler/core/pods.h"

#include "common/contract/names.h"
#include "scheduler/core/probation.h"
#include "scheduler/core/queue.h"
#include "scheduler/core/residents.h"
#include "scheduler/core/sites.h"
#include "scheduler/core/tasks.h"

namespace minion::scheduler {
namespace {

using Orphan = PodRecord::Orphan;

bool changes_placement_of_others(const PodPointer& before, const PodPointer& after) {
  if (!before || !after) return (before ? before : after)->bound();
  return after->bound() &&
         (!before->bound() || before->meta.labels != after->meta.labels ||
          before->terminating() != after->terminating() || before->finished() != after->finished());
}

bool changes_own_placement(const Pod& before, const Pod& after) {
  return before.meta.labels != after.meta.labels ||
         before.meta.annotations != after.meta.annotations ||
         before.spec.node_name != after.spec.node_name ||
         before.meta.generation != after.meta.generation ||
         before.tolerations.size() != after.tolerations.size();
}

// Only a restore of etcd takes back a pod's binding, its end or its deletion.
void forget_what_was_undone(State& state, PodRecord& record, const Pod& before, const Pod& after) {
  const bool unbound = before.bound() && !after.bound();
  if (unbound || (before.finished() && !after.finished()) ||
      (before.terminating() && !after.terminating())) {
    record.deleting = false;
    record.orphan = Orphan::kUnchecked;
  }
  if (!unbound) return;
  // The pod is placed again once its task has ended, so that it never runs twice at once.
  if (record.task.empty()) {
    record.task_node.clear();
  } else {
    state.tasks.at(record.task).binding = TaskRecord::Binding::kRefused;
  }
  record.last_failure = "the API server has lost its binding";
}

void delete_pod(State& state, PodRecord& record) {
  // With no grace left, only a finalizer keeps it.
  if (record.pod->meta.deletion_grace == 0s || std::exchange(record.deleting, true)) return;
  state.actions.emplace_back(action::DeletePod{record.pod});
}

void fail_pod(State& state, PodRecord& record, PodPointer pod, const std::string& reason,
              const std::string& message) {
  record.orphan = Orphan::kSettled;
  state.warn(*pod, reason, message);
  state.actions.emplace_back(action::FailPod{std::move(pod), reason, message});
}

// Kubernetes does this only for a node that has fallen silent, and this one's minion may not have.
void withdraw_if_unreachable(State& state, const PodPointer& pod) {
  const NodePointer* node = find_in(state.nodes, pod->spec.node_name);
  if (node == nullptr || !(*node)->has_taint(contract::kUnreachableTaint)) return;
  if (!is_ours(state, **node) || !pod->status.ready()) return;
  state.actions.emplace_back(action::DenyCondition{pod, "Ready", contract::kUnreachableReason,
                                                   contract::kUnreachableMessage});
}

// Each of the next two tells whether the pod belongs in the queue.

bool review_unbound_pod(const State& state, const PodRecord& record) {
  const Pod& pod = *record.pod;
  return pod.spec.scheduler_name == state.settings.scheduler_name && !pod.gated &&
         !pod.terminating() && !pod.finished() && record.task_node.empty();
}

bool review_bound_pod(State& state, PodRecord& record) {
  const Pod& pod = *record.pod;
  const NodePointer* node = find_in(state.nodes, pod.spec.node_name);
  if (node == nullptr || !is_ours(state, **node)) return false;
  if (pod.is_mirror()) {
    const Site* site = site_of_node(state, pod.spec.node_name);
    if (site != nullptr && site->agent.connected && !site->executor && !record.deleting) {
      state.actions.emplace_back(action::ListExecutors{});
    }
    return false;
  }
  if (pod.terminating()) delete_pod(state, record);
  if (pod.terminating() || pod.finished()) return false;

  // The watch may lag behind the executor, which ends a pod just before it ends the task.
  if (record.orphan == Orphan::kUnchecked) {
    record.orphan = Orphan::kReading;
    state.pods_being_read.insert(pod.meta.uid);
    state.actions.emplace_back(action::ReadPod{record.pod});
  }
  if (record.orphan != Orphan::kNeedsTask) return false;

  const Waiting* waiting = find_in(state.queue, pod.meta.uid);
  const Duration timeout = state.settings.bound_pod_timeout;
  const TimePoint deadline = (waiting != nullptr ? waiting->since : state.now) + timeout;
  if (waiting == nullptr || state.now < deadline) {
    state.pod_agenda.at(deadline, pod.meta.uid);
    return true;
  }
  fail_pod(state, record, record.pod, "NoMesosTask",
           fmt::format("the pod got no Mesos task on {} within {}: {}", pod.spec.node_name,
                       format_duration(timeout), waiting->reason));
  return false;
}

}  // namespace

void note_pod(State& state, const PodPointer& before, const PodPointer& after) {
  if (changes_placement_of_others(before, after)) rethink_queue(state);
  const kube::Uid& uid = (after ? after : before)->meta.uid;
  PodRecord& record = state.pods[uid];
  if (!record.task.empty()) state.task_agenda.soon(record.task);
  if (!after) {
    leave_queue(state, uid);
    if (record.pod) unlist(state, record);
    state.pods_being_read.erase(uid);
    forget_failed_launch(state, record);
    state.pods.erase(uid);
    return;
  }
  if (!record.pod) record.seen_at = state.now;
  record.pod = after;
  if (before) forget_what_was_undone(state, record, *before, *after);
  if (Waiting* waiting = find_in(state.queue, uid)) {
    // A restore of etcd can bring back a version that we have written over.
    waiting->reported_version.clear();
    waiting->sent_nomination.clear();
  }
  follow_failed_launch(state, record, before);
  if (before && changes_own_placement(*before, *after)) reconsider(state, record);
  // Old finished pods may be many, and their tasks need no asking after.
  if (!after->finished() || !record.task.empty()) adopt_annotated_task(state, record, *after);
  relist(state, record);
  state.pod_agenda.soon(uid);
}

void note_fresh_pod(State& state, const kube::Uid& uid, const PodPointer& fresh) {
  state.pods_being_read.erase(uid);
  PodRecord* record = find_in(state.pods, uid);
  if (record == nullptr || record->orphan != Orphan::kReading) return;
  record->orphan = Orphan::kSettled;
  if (!fresh || fresh->meta.uid != uid || fresh->terminating() || fresh->finished()) return;
  adopt_annotated_task(state, *record, *fresh);
  relist(state, *record);
  if (!record->task.empty()) return;

  const bool had_task =
      contract::pod_of_task(mesos::TaskId(fresh->meta.annotation(contract::kTaskIdAnnotation))) ==
      uid;
  // An executor that died may have started the containers without saying so.
  const bool may_have_run = fresh->status.start_time || (had_task && !record->last_ending);
  const std::string loss =
      record->last_failure.empty() ? "it has no Mesos task" : record->last_failure;
  if (record->last_ending == contract::Ending::kPodEnded) {
    return fail_pod(state, *record, fresh, "MesosTaskEnded", "the pod is over: " + loss);
  }
  const bool never_ran = record->last_ending == contract::Ending::kPortTaken;
  if (may_have_run && !never_ran && fresh->spec.restart_policy == kube::RestartPolicy::kNever) {
    return fail_pod(state, *record, fresh, "MesosTaskLost",
                    fmt::format("the pod's restartPolicy is Never, and {}", loss));
  }
  if (had_task) {
    const std::string message = fmt::format("the pod will start again, because {}", loss);
    state.warn(*fresh, "MesosTaskLost", message);
    if (fresh->status.ready()) {
      state.actions.emplace_back(action::DenyCondition{fresh, "Ready", "MesosTaskLost", message});
    }
  }
  record->orphan = Orphan::kNeedsTask;
  state.pod_agenda.soon(uid);
}

void remove_stale_mirrors(State& state, const mesos::AgentExecutors& executors,
                          TimePoint asked_at) {
  for (auto& [uid, record] : state.pods) {
    if (!record.pod->is_mirror() || record.seen_at > asked_at) continue;
    const Site* site = site_of_node(state, record.pod->spec.node_name);
    if (site != nullptr && site->agent.connected && !executors.contains(site->agent.id)) {
      delete_pod(state, record);
    }
  }
}

void review_pods(State& state) {
  while (const auto uid = state.pod_agenda.take_due(state.now)) {
    PodRecord* record = find_in(state.pods, *uid);
    if (record == nullptr) continue;
    withdraw_if_unreachable(state, record->pod);
    review_failed_launch(state, *record);
    const bool waits =
        record->task.empty() && (record->pod->bound() ? review_bound_pod(state, *record)
                                                      : review_unbound_pod(state, *record));
    if (waits) {
      enqueue(state, *record);
    } else {
      leave_queue(state, *uid);
    }
  }
}

}  // namespace minion::scheduler
