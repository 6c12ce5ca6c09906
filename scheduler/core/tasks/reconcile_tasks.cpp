#include "scheduler/core/tasks/reconcile_tasks.h"

#include "scheduler/core/tasks/status_updates.h"

namespace minion::scheduler {
namespace {

using Binding = TrackedTask::Binding;
using Stage = TrackedTask::Stage;

// A task whose pod is not being bound after this long is killed.
constexpr Duration kLaunchGrace = 5min;
// The executor sees a pod's deletion too, and usually ends the task without a KILL.
constexpr Duration kTimeToEndByItself = 2s;

}  // namespace

void TaskReconciler::run() {
  if (reconcile_all_at_ <= context_.now()) reconcile_all();
  mesos::call::Reconcile reconcile;
  while (TrackedTask* task = tasks_.take_due_for_review()) review(*task, reconcile);
  if (!reconcile.tasks.empty()) context_.call(std::move(reconcile));
}

// Implicit reconciliation finds the tasks that the scheduler does not know, and explicit
// reconciliation those that the master does not.
void TaskReconciler::reconcile_all() {
  const Duration interval = context_.settings().reconcile_interval;
  reconcile_all_at_ = interval > 0s ? context_.now() + interval : TimePoint::max();
  context_.call(mesos::call::Reconcile{});
  for (const auto& entry : tasks_) {
    TrackedTask& task = tasks_.modify(entry.first);
    if (task.binding == Binding::kNone) task.awaits_master = true;
    task.retry_at = context_.now();
    task.retries.reset();
  }
}

void TaskReconciler::review(TrackedTask& task, mesos::call::Reconcile& reconcile) {
  const TimePoint now = context_.now();
  if (!task.killing && !is_wanted(task)) {
    task.killing = true;
    task.retry_at = now + (task.binding == Binding::kWritten ? kTimeToEndByItself : 0s);
    task.retries.reset();
  }
  if (task.stage == Stage::kUnreachable && should_give_up(task)) {
    return end_task(context_, agents_, pods_, tasks_, task, std::nullopt, "TASK_UNREACHABLE");
  }
  const bool is_pods = task.kind() == TrackedTask::Kind::kPod;
  if (!task.killing && task.binding == Binding::kNone &&
      (is_pods || task.stage != Stage::kStarted)) {
    tasks_.review_at(task.since() + kLaunchGrace, task);
    if (task.stage == Stage::kStarted && task.placement() && !task.awaits_master)
      binder_.bind(task);
  }
  if (!task.killing) binder_.restore_lost_annotations(task);
  // The update waits for the binding, so that Mesos repeats it if this scheduler dies before then.
  const bool is_taken_up = !task.awaits_master && (!is_pods || task.binding == Binding::kWritten);
  if ((task.killing || is_taken_up) && !task.unacknowledged.empty()) {
    context_.call(
        mesos::call::Acknowledge{task.id(), task.agent(), std::exchange(task.unacknowledged, "")});
  }
  if (task.retry_at <= now) {
    task.retry_at = now + task.retries.next(context_.random());
    if (task.killing) context_.call(mesos::call::Kill{task.id(), task.agent()});
    if (!task.killing) reconcile.tasks.emplace_back(task.id(), task.agent());
  }
  if (task.retry_at != TimePoint::max()) tasks_.review_at(task.retry_at, task);
}

bool TaskReconciler::is_wanted(const TrackedTask& task) const {
  const bool within_grace = context_.now() < task.since() + kLaunchGrace;
  // The executor ends the tasks that have no pod of their own.
  if (task.kind() != TrackedTask::Kind::kPod) return task.stage == Stage::kStarted || within_grace;
  const TrackedPod* tracked = pods_.find(task.pod());
  if (tracked == nullptr || tracked->task() != task.id() || task.binding == Binding::kRefused) {
    return false;
  }
  // Once the pod is being bound, the executor ends the task when the pod ends.
  if (task.binding != Binding::kNone) return true;
  return !tracked->pod()->terminating() && !tracked->pod()->finished() && within_grace;
}

// Whether there is no point in waiting for an unreachable task: no pod runs in it, or another agent
// has its Node now. If the task returns after all, it is killed.
bool TaskReconciler::should_give_up(const TrackedTask& task) const {
  if (task.killing || task.binding == Binding::kNone) return true;
  const TrackedAgent* agent = agents_.find_by_node(pods_.at(task.pod()).node_name());
  return agent != nullptr && agent->node() && agent->id() != task.agent();
}

}  // namespace minion::scheduler
