#include "scheduler/core/tasks/task_table.h"

#include <algorithm>

#include "common/contract/bounds.h"
#include "common/contract/names.h"
#include "common/contract/task_size.h"
#include "scheduler/core/agents/minion_task.h"

namespace minion::scheduler {
namespace {

constexpr contract::CpuAndMemory kLargestCountedTask{Millicpu(10'000'000), mebibytes(1 << 24)};

}  // namespace

TaskTable::TaskTable(Context& context, RescanTimer& rescan, const ClusterCache& cache,
                     PodTable& pods)
    : context_(context), rescan_(rescan), cache_(cache), pods_(pods) {
  pods.add_observer(*this);
}

TaskTotals TaskTable::totals_on(const mesos::AgentId& agent) const {
  const TaskTotals* totals = find_in(totals_, agent);
  return totals != nullptr ? *totals : TaskTotals();
}

const std::vector<const TrackedTask*>& TaskTable::extensions_on(const mesos::AgentId& agent) const {
  static const std::vector<const TrackedTask*> none;
  const auto* tasks = find_in(extensions_, agent);
  return tasks != nullptr ? *tasks : none;
}

contract::CpuAndMemory TaskTable::held_with_extensions(const TrackedTask& task) const {
  contract::CpuAndMemory held = task.size();
  for (const TrackedTask* each : extensions_on(task.agent())) {
    if (each->extension()->owner == task.pod()) held = held + each->size();
  }
  return held;
}

TrackedTask& TaskTable::add(const mesos::TaskId& id, kube::Uid pod) {
  auto& [key, task] = *tasks_.try_emplace(id).first;
  task.id_ = &key;
  if (contract::is_minion_task(id)) task.kind_ = TrackedTask::Kind::kMinion;
  if (auto extension = contract::extension_of_task(id)) {
    task.kind_ = TrackedTask::Kind::kExtension;
    task.extension_ = std::make_unique<const contract::Extension>(std::move(*extension));
  }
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
  change_totals(task, -1);
  task.agent_ = agent;
  task.size_ = size_of(task);
  change_totals(task, 1);
}

contract::CpuAndMemory TaskTable::size_of(const TrackedTask& task) const {
  if (task.kind_ == TrackedTask::Kind::kMinion) {
    return {minion_task_size().cpu, minion_task_size().memory};
  }
  if (task.extension_) return task.extension_->size;
  const contract::SizeInTaskId given = contract::size_in_task_id(task.id());
  // A task whose pod is gone is about to be killed. Until then it may have all the CPU there is.
  contract::CpuAndMemory size{contract::kMostCpuRequestsOnV2, Bytes()};
  if (const TrackedPod* tracked = given.memory ? nullptr : pods_.find(task.pod_)) {
    size = contract::task_size(tracked->pod()->spec, context_.settings().defaults);
  }
  // The id may come from a pod's annotation, which its owner can write, so the sums need bounds.
  return {std::clamp(given.cpu.value_or(size.cpu), Millicpu(), kLargestCountedTask.cpu),
          std::clamp(given.memory.value_or(size.memory), Bytes(), kLargestCountedTask.memory)};
}

void TaskTable::change_totals(const TrackedTask& task, int sign) {
  if (task.agent_.empty()) return;
  TaskTotals& totals = totals_[task.agent_];
  totals.tasks += sign;
  if (task.kind_ == TrackedTask::Kind::kMinion) totals.minion_tasks += sign;
  totals.held.cpu.count += sign * task.size_.cpu.count;
  totals.held.memory.count += sign * task.size_.memory.count;
  if (totals.tasks == 0) totals_.erase(task.agent_);
  if (!task.extension_) return;
  std::vector<const TrackedTask*>& extensions = extensions_[task.agent_];
  if (sign > 0) extensions.push_back(&task);
  if (sign < 0) std::erase(extensions, &task);
  if (extensions.empty()) extensions_.erase(task.agent_);
}

void TaskTable::set_placement(TrackedTask& task, contract::Placement placement) {
  task.placement_ = std::move(placement);
  TrackedPod* tracked = pods_.find(task.pod_);
  if (tracked != nullptr && tracked->task() == task.id()) {
    link(*tracked, task, pods_.task_node(*tracked));
  }
}

void TaskTable::remove(const TrackedTask& task) {
  change_totals(task, -1);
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
