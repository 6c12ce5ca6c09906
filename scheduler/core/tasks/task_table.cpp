#include "scheduler/core/tasks/task_table.h"

#include <algorithm>

#include "common/contract/bounds.h"
#include "common/contract/names.h"

namespace minion::scheduler {

TaskTable::TaskTable(Context& context, RescanTimer& rescan, const ClusterCache& cache,
                     PodTable& pods)
    : context_(context), rescan_(rescan), cache_(cache), pods_(pods) {
  pods.add_observer(*this);
}

TaskTotals TaskTable::totals_on(const mesos::AgentId& agent) const {
  const TaskTotals* totals = find_in(totals_, agent);
  return totals != nullptr ? *totals : TaskTotals();
}

TrackedTask& TaskTable::add(const mesos::TaskId& id, kube::Uid pod) {
  auto& [key, task] = *tasks_.try_emplace(id).first;
  task.id_ = &key;
  task.pod_ = std::move(pod);
  task.since_ = context_.now();
  return task;
}

TrackedTask& TaskTable::add_launched(const mesos::TaskId& id, const mesos::AgentId& agent,
                                     contract::Placement placement) {
  TrackedTask& task = add(id, placement.pod_uid);
  set_agent(task, agent);
  task.stage = TrackedTask::Stage::kStaging;
  task.placement_ = std::move(placement);
  task.retry_at = context_.now() + task.retries.next(context_.random());
  review_at(task.retry_at, task);
  if (TrackedPod* tracked = pods_.find(task.pod_)) link(*tracked, task, task.placement_->node_name);
  rescan_.request();
  return task;
}

TrackedTask& TaskTable::add_reported(const mesos::TaskId& id) {
  reviews_.add_now(id);
  return add(id, contract::pod_of_task(id).value_or(kube::Uid()));
}

void TaskTable::assign_to_pod(const TrackedTask& task, const std::string* node_name) {
  TrackedPod& tracked = pods_.at(task.pod_);
  link(tracked, task, node_name != nullptr ? *node_name : pods_.task_node(tracked));
  pods_.review_soon(task.pod_);
}

void TaskTable::adopt_annotated_task(TrackedPod& tracked, const Pod& version) {
  if (!version.bound()) return;
  const mesos::TaskId id(version.meta.annotation(contract::kTaskIdAnnotation));
  // A manifest that was copied from a running pod names the task of that pod.
  if (contract::pod_of_task(id) != version.meta.uid) return;
  const NodePointer& node = cache_.find_node(version.spec.node_name);
  if (node && !cache_.is_ours(*node)) return;
  if (tracked.task() == id) {
    TrackedTask& task = modify(id);
    task.binding = TrackedTask::Binding::kWritten;
    task.annotated = true;
    return;
  }
  if (tracked.had_task(id)) return;

  // No pod wants the task that this one replaces, so its review kills it.
  if (tracked.has_task()) reviews_.add_now(tracked.task());
  if (!tasks_.contains(id)) {
    TrackedTask& added = add(id, version.meta.uid);
    set_agent(added, mesos::AgentId(version.meta.annotation(contract::kAgentIdAnnotation)));
    added.retry_at = context_.now();
  }
  TrackedTask& task = modify(id);
  task.binding = TrackedTask::Binding::kWritten;
  link(tracked, task, pods_.task_node(tracked));
}

void TaskTable::link(TrackedPod& tracked, const TrackedTask& task, const std::string& node_name) {
  pods_.set_task(tracked, task.id(), task.placement_ ? &*task.placement_ : nullptr, node_name);
}

TrackedTask& TaskTable::modify(const mesos::TaskId& id) {
  reviews_.add_now(id);
  return tasks_.at(id);
}

void TaskTable::set_agent(TrackedTask& task, const mesos::AgentId& agent) {
  if (task.agent_ == agent) return;
  subtract_from_totals(task);
  task.agent_ = agent;
  if (agent.empty()) return;
  // The id may come from a pod's annotation, which its owner can write, so its figure is bounded.
  task.cpu_ = std::clamp(cpu_request_of(task), Millicpu(), contract::kMostCpuRequestsOnV2);
  if (const TrackedPod* tracked = pods_.find(task.pod_)) {
    task.cpu_limit_ = task_sizes(tracked->pod()->spec, context_.settings().defaults).limits.cpu;
  }
  TaskTotals& totals = totals_[agent];
  ++totals.tasks;
  totals.cpu += task.cpu_;
  totals.cpu_limit += task.cpu_limit_;
}

// new_task_id_on() puts the request at the end of the id where the sum matters.
Millicpu TaskTable::cpu_request_of(const TrackedTask& task) const {
  if (contract::is_start_task(task.id())) return kStartTaskCpu;
  const std::string_view id = task.id().str();
  const std::string_view last_part = id.substr(id.rfind('.') + 1);
  if (const auto dash = last_part.find('-'); dash != std::string_view::npos) {
    if (const auto cpu = parse_quantity(last_part.substr(dash + 1))) return cpu->cpu();
  }
  const TrackedPod* tracked = pods_.find(task.pod_);
  // A task whose pod is gone is about to be killed. Its size is unknown, so assume the largest.
  if (tracked == nullptr) return contract::kMostCpuRequestsOnV2;
  return task_sizes(tracked->pod()->spec, context_.settings().defaults).requests.cpu;
}

void TaskTable::subtract_from_totals(const TrackedTask& task) {
  if (task.agent_.empty()) return;
  TaskTotals& totals = totals_.at(task.agent_);
  totals.cpu -= task.cpu_;
  totals.cpu_limit -= task.cpu_limit_;
  if (--totals.tasks == 0) totals_.erase(task.agent_);
}

void TaskTable::set_placement(TrackedTask& task, contract::Placement placement) {
  task.placement_ = std::move(placement);
  TrackedPod* tracked = pods_.find(task.pod_);
  if (tracked != nullptr && tracked->task() == task.id()) {
    link(*tracked, task, pods_.task_node(*tracked));
  }
}

void TaskTable::remove(const TrackedTask& task) {
  subtract_from_totals(task);
  rescan_.request();
  TrackedPod* tracked = pods_.find(task.pod_);
  if (tracked != nullptr && tracked->task() == task.id()) {
    pods_.end_task(*tracked, task.binding == TrackedTask::Binding::kWritten);
  }
  tasks_.erase(tasks_.find(task.id()));
}

TrackedTask* TaskTable::take_due_for_review() {
  while (const auto id = reviews_.take_due(context_.now())) {
    if (TrackedTask* task = find_in(tasks_, *id)) return task;
  }
  return nullptr;
}

void TaskTable::pod_updated(TrackedPod& tracked, const Pod* before) {
  const Pod& pod = *tracked.pod();
  if (tracked.has_task()) {
    TrackedTask& task = modify(tracked.task());
    // A restore of etcd has undone the binding, so the task must be killed.
    if (before != nullptr && before->bound() && !pod.bound()) {
      task.binding = TrackedTask::Binding::kRefused;
    }
  }
  // A cluster may have many old finished pods, and their tasks need not be reconciled.
  if (!pod.finished() || tracked.has_task()) adopt_annotated_task(tracked, pod);
}

void TaskTable::pod_deleted(TrackedPod& tracked) {
  if (tracked.has_task()) reviews_.add_now(tracked.task());
}

}  // namespace minion::scheduler
