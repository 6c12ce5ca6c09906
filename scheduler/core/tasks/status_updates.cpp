#include "scheduler/core/tasks/status_updates.h"

#include "common/base/strings.h"
#include "common/contract/names.h"
#include "common/contract/task_gone.h"
#include "scheduler/core/tasks/failed_launch.h"

namespace minion::scheduler {
namespace {

using Binding = TrackedTask::Binding;
using Stage = TrackedTask::Stage;
using mesos::TaskState;

// A task that has run for this long resets its pod's backoff.
constexpr Duration kHealthyRun = 10min;
// An agent sends its updates again as soon as it or the scheduler is back, and once more after 10
// s.
constexpr Duration kWaitForAgentsUpdate = 15s;

// The master repeats the state of an update that the agent still holds, but not its data.
bool only_announces_end(const mesos::TaskStatus& status) {
  const bool is_executors_state = status.state == TaskState::kFinished ||
                                  status.state == TaskState::kFailed ||
                                  status.state == TaskState::kKilled;
  return is_executors_state &&
         (status.reason == "REASON_AGENT_REREGISTERED" || status.reason == "REASON_RECONCILIATION");
}

// Nothing for the terminal states.
std::optional<Stage> stage_of(TaskState state) {
  switch (state) {
    case TaskState::kStaging: return Stage::kStaging;
    case TaskState::kStarting:
    case TaskState::kRunning:
    case TaskState::kKilling: return Stage::kStarted;
    // A master that has lost its registry says TASK_UNKNOWN until the agent registers again.
    case TaskState::kUnknown:
    case TaskState::kUnreachable: return Stage::kUnreachable;
    default: return std::nullopt;
  }
}

}  // namespace

void end_task(Context& context, AgentTable& agents, PodTable& pods, TaskTable& tasks,
              const TrackedTask& task, std::optional<contract::TaskEndReason> ending,
              const std::string& how) {
  TrackedAgent* agent = agents.find(task.agent());
  if (agent != nullptr) {
    agent->task_ended_at = context.now();
    if (task.kind() == TrackedTask::Kind::kPod) agent->shutdowns.last_busy = context.now();
    if (agent->has_pods_without_executor) context.act(action::ListExecutors{});
  }
  TrackedPod* tracked = pods.find(task.pod());
  if (tracked != nullptr && tracked->task() == task.id()) {
    if (task.binding != Binding::kRefused) tracked->last_failure = "its task ended with " + how;
    if (task.binding == Binding::kWritten || task.binding == Binding::kWriting) {
      tracked->last_ending = ending;
      tracked->refusal.reset();
      if (agent != nullptr && ending == contract::TaskEndReason::kRefused) {
        tracked->refusal = {agent->revision_for_pods(context.settings()), context.now()};
      }
    }
    if (context.now() > task.since() + kHealthyRun) {
      tracked->reset_backoff();
      tracked->ended_minions = 0;
    }
    tracked->back_off(context);
  }
  tasks.remove(task);
}

void StatusUpdateHandler::handle(const mesos::TaskStatus& status) {
  const std::optional<Stage> stage = stage_of(status.state);
  if (!stage) return handle_end(status);

  TrackedTask& task =
      tasks_.find(status.task) != nullptr ? tasks_.modify(status.task) : add_unknown_task(status);
  if (!status.agent.empty()) tasks_.set_agent(task, status.agent);
  if (!status.uuid.empty()) task.unacknowledged = status.uuid;
  if (!status.executor.empty()) task.executor = status.executor;
  if (!task.placement()) {
    auto placement = contract::decode_placement(status.data);
    if (placement && placement->pod_uid == task.pod()) {
      tasks_.set_placement(task, std::move(*placement));
    }
  }
  TrackedAgent* agent = agents_.find(task.agent());
  if (agent != nullptr && stage == Stage::kStarted) handle_start(*agent, task);
  if (task.killing && task.stage == Stage::kUnreachable) task.retry_at = context_.now();
  if (status.source == "SOURCE_MASTER") task.awaits_master = false;
  if (!task.killing && stage != Stage::kStaging) {
    task.retry_at = task.awaits_master ? context_.now() : TimePoint::max();
  }
  if (stage == Stage::kUnreachable) task.end_announced_at.reset();
  task.stage = *stage;
  task.offers.clear();
}

// An earlier scheduler launched the task, or it has come back from an unreachable agent.
TrackedTask& StatusUpdateHandler::add_unknown_task(const mesos::TaskStatus& status) {
  TrackedTask& task = tasks_.add_reported(status.task);
  task.awaits_master = status.source == "SOURCE_EXECUTOR";
  const TrackedPod* tracked = pods_.find(task.pod());
  if (tracked == nullptr || tracked->has_task()) return task;
  const Pod& pod = *tracked->pod();
  const bool named = pod.meta.annotation(contract::kTaskIdAnnotation) == status.task.str();
  // A bound pod that names another task has had one. PodReconciler decides whether it gets another.
  if (!named && pod.bound() && pod.meta.annotations.contains(contract::kTaskIdAnnotation)) {
    return task;
  }
  // A task runs only after its pod has named it, even if the annotation has been removed since.
  if (named || (status.state == TaskState::kRunning && pod.bound())) {
    task.binding = Binding::kWritten;
    task.annotated = true;
  }
  const TrackedAgent* agent = agents_.find(status.agent);
  tasks_.assign_to_pod(task, agent != nullptr ? &agent->node_name() : nullptr);
  return task;
}

void StatusUpdateHandler::handle_start(TrackedAgent& agent, TrackedTask& task) {
  if (task.stage == Stage::kStaging && task.extension() != nullptr) {
    record_extension(agent, task);
  } else if (task.stage == Stage::kStaging) {
    health_.task_started(agent);
  }
  if (task.executor.empty() && agent.executor()) task.executor = agent.executor()->id;
  agent.working_executor = task.executor;
}

void StatusUpdateHandler::record_extension(const TrackedAgent& agent, const TrackedTask& task) {
  ++activity_.extensions;
  const auto describe = [](contract::CpuAndMemory size) {
    std::vector<std::string> parts;
    if (size.cpu > Millicpu()) parts.push_back(fmt::format("{} of CPU", size.cpu));
    if (size.memory > Bytes()) parts.push_back(fmt::format("{} of memory", size.memory));
    return join(parts, " and ");
  };
  const int port = task.extension()->port;
  const std::string taken = port != 0
                                ? fmt::format("took the port {} from Mesos", port)
                                : fmt::format("took another {} from Mesos", describe(task.size()));
  const TrackedPod* owner = pods_.find(task.extension()->owner);
  if (const TrackedTask* own = owner != nullptr ? tasks_.find(owner->task()) : nullptr) {
    context_.act(action::RecordEvent{"Pod", owner->pod()->meta, false, "ResourcesExtended",
                                     fmt::format("{} for the pod, which now holds {}", taken,
                                                 describe(tasks_.held_with_extensions(*own)))});
  } else if (task.extension()->owner.empty() && agent.node()) {
    context_.act(action::RecordEvent{"Node", agent.node()->meta, false, "ResourcesExtended",
                                     taken + " for the minion itself"});
  }
}

// Only the data of the agent's update tells whether a bound pod has run.
bool StatusUpdateHandler::wait_for_agents_update(const mesos::TaskStatus& status) {
  const TrackedTask* known = tasks_.find(status.task);
  if (known == nullptr || known->killing || known->binding != Binding::kWritten) return false;
  if (!only_announces_end(status)) return false;
  TrackedTask& task = tasks_.modify(status.task);
  task.end_announced_at = task.end_announced_at.value_or(context_.now());
  task.retry_at = *task.end_announced_at + kWaitForAgentsUpdate;
  return context_.now() < task.retry_at;
}

void StatusUpdateHandler::handle_end(const mesos::TaskStatus& status) {
  if (wait_for_agents_update(status)) return;
  if (const TrackedTask* task = tasks_.find(status.task)) end_known_task(*task, status);
  if (!status.uuid.empty()) {
    context_.call(mesos::call::Acknowledge{status.task, status.agent, status.uuid});
  }
}

// If both calls are lost, the agent repeats its update, and that leads here again.
void StatusUpdateHandler::tell_executor_that_it_is_gone(const TrackedTask& task) {
  if (!task.executor.empty()) {
    context_.call(
        mesos::call::Message{task.agent(), task.executor, contract::encode_task_gone(task.id())});
  }
  if (!task.unacknowledged.empty()) {
    context_.call(mesos::call::Acknowledge{task.id(), task.agent(), task.unacknowledged});
  }
}

void StatusUpdateHandler::end_known_task(const TrackedTask& task, const mesos::TaskStatus& status) {
  if (TrackedAgent* agent = agents_.find(task.agent())) health_.task_ended(*agent, task, status);
  const bool failed_launch = task.stage == Stage::kStaging && status.state != TaskState::kFinished;
  if (failed_launch && task.kind() == TrackedTask::Kind::kPod) ++activity_.failed_launches;
  const kube::Uid& owner = task.extension() != nullptr ? task.extension()->owner : task.pod();
  TrackedPod* suspect =
      failed_launch && is_failed_cgroup_update(status) ? pods_.find(owner) : nullptr;
  // If the ACCEPT was lost, the master still holds its offers for this framework.
  if (status.reason == "REASON_RECONCILIATION" && !task.offers.empty()) {
    context_.call(mesos::call::Decline{task.offers});
  }
  if (status.state == TaskState::kGone && status.reason == "REASON_RECONCILIATION" &&
      task.stage == Stage::kStarted) {
    tell_executor_that_it_is_gone(task);
  }
  // If the executor did not end the task, the executor itself may have ended.
  if (status.source != "SOURCE_EXECUTOR") context_.act(action::ListExecutors{});
  end_task(context_, agents_, pods_, tasks_, task, contract::decode_end_reason(status.data),
           describe_task_end(status));
  if (suspect != nullptr) count_ended_minion(context_, *suspect);
}

}  // namespace minion::scheduler
