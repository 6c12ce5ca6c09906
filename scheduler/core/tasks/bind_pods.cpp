#include "scheduler/core/tasks/bind_pods.h"

#include "common/contract/names.h"

namespace minion::scheduler {

void Binder::bind(TrackedTask& task) {
  TrackedPod& tracked = pods_.at(task.pod());
  // A scheduler that has restarted learns of a task's holds only when the task starts, and may have
  // given them to another pod by then.
  for (const std::string& hold : tracked.holds()) {
    if (!cache_.is_held_by_another(hold, tracked.uid())) continue;
    return bind_ended(task.id(), fail("what was reserved for it has gone to another pod"));
  }
  pods_.set_task_node(tracked, task.placement()->node_name);
  task.binding = TrackedTask::Binding::kWriting;
  send_binding(task, tracked.pod());
}

void Binder::restore_lost_annotations(TrackedTask& task) {
  if (!task.annotated || !task.placement()) return;
  const PodPointer& pod = pods_.at(task.pod()).pod();
  if (pod->meta.annotations.contains(contract::kTaskIdAnnotation)) return;
  task.annotated = false;
  send_binding(task, pod);
}

void Binder::send_binding(const TrackedTask& task, const PodPointer& pod) {
  const contract::Placement& placement = *task.placement();
  const TrackedAgent* agent = agents_.find(task.agent());
  StringMap annotations = placement.annotations;
  const auto set = [&](std::string_view key, std::string value) {
    annotations[std::string(key)] = std::move(value);
  };
  set(contract::kTaskIdAnnotation, task.id().str());
  set(contract::kAgentIdAnnotation, task.agent().str());
  set(contract::kOfferIdAnnotation, placement.offer.str());
  set(contract::kExecutorIdAnnotation, task.executor.str());
  set(contract::kBindingHostAnnotation,
      agent != nullptr ? agent->info().hostname : placement.node_name);
  context_.act(action::Bind{pod, task.id(), placement.node_name, std::move(annotations)});
}

void Binder::bind_ended(const mesos::TaskId& id, const Result<>& outcome) {
  const TrackedTask* known = tasks_.find(id);
  TrackedPod* tracked = known != nullptr ? pods_.find(known->pod()) : nullptr;
  if (tracked == nullptr) return;
  TrackedTask& task = tasks_.modify(id);
  if (outcome) {
    task.binding = TrackedTask::Binding::kWritten;
    if (const auto queued = std::exchange(task.queued_at, std::nullopt)) {
      activity_.record_binding(context_.now(), context_.now() - *queued);
    }
    const kube::Meta& meta = tracked->pod()->meta;
    context_.act(action::RecordEvent{
        "Pod", meta, false, "Scheduled",
        fmt::format("Successfully assigned {} to {}", meta.key(), task.placement()->node_name)});
  } else if (task.binding != TrackedTask::Binding::kWritten) {
    task.binding = TrackedTask::Binding::kRefused;
    tracked->last_failure = "it could not be bound: " + outcome.error().message;
  }
}

}  // namespace minion::scheduler
