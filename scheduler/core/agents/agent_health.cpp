#include "scheduler/core/agents/agent_health.h"

#include "common/base/strings.h"
#include "scheduler/core/tasks/failed_launch.h"

namespace minion::scheduler {
namespace {

// Even a healthy agent drops a launch or two when one races with the end of its executor.
constexpr int kMostDroppedLaunches = 3;

}  // namespace

std::string describe_task_end(const mesos::TaskStatus& status) {
  std::string text(to_string(status.state));
  if (!status.reason.empty()) text += fmt::format(" ({})", status.reason);
  if (!status.message.empty()) text += ": " + printable(status.message);
  return text;
}

void AgentHealth::task_started(TrackedAgent& agent) {
  agents_.reset_unfit_backoff(agent);
  agent.dropped_launches.count = 0;
}

void AgentHealth::task_ended(TrackedAgent& agent, const TrackedTask& task,
                             const mesos::TaskStatus& status) {
  using mesos::TaskState;
  const bool was_staging = task.stage == TrackedTask::Stage::kStaging;
  const bool from_agent = status.source == "SOURCE_AGENT";
  const bool never_came_up = status.reason == "REASON_CONTAINER_LAUNCH_FAILED" ||
                             status.reason == "REASON_EXECUTOR_REGISTRATION_TIMEOUT";
  const bool died =
      status.reason == "REASON_EXECUTOR_TERMINATED" && status.state == TaskState::kFailed;
  const std::optional<contract::TaskEndReason> ending = contract::decode_end_reason(status.data);

  // This message is the only sign that an agent lacks the cgroups isolators, since such an agent
  // starts no minion that could report it. Trying again without limits would not help, because the
  // master lists the executor as running all the same.
  if (from_agent && status.message.find("limits can only be set") != std::string::npos) {
    agents_.mark_unfit(agent,
                       "the agent refuses tasks that have limits; start it with --launcher=linux "
                       "--isolation=cgroups/cpu,cgroups/mem");
  }
  if (ending == contract::TaskEndReason::kAgentUnfit)
    agents_.mark_unfit(agent, printable(status.message));
  if (is_failed_cgroup_update(status)) {
    if (was_staging && task.kind() == TrackedTask::Kind::kMinion) {
      agents_.mark_unfit(agent, fmt::format("Mesos cannot write the minion's cgroup: {}",
                                            printable(status.message)));
    }
  } else if ((never_came_up || died) && was_staging &&
             template_of(task.executor) == context_.settings().executor.id) {
    // Only the current executor counts. An earlier one fails to start once no scheduler serves its
    // binary, which is not the agent's fault, and the next launch starts the current one.
    agents_.mark_unfit(agent,
                       fmt::format("the minion did not start ({}); see stderr in its sandbox",
                                   printable(status.message)));
  }
  if (ending == contract::TaskEndReason::kPortTaken && task.placement()) {
    for (const auto& port : task.placement()->ports) agent.suspect_ports.add(port.host_port);
  }
  if (status.reason == "REASON_AGENT_DRAINING") {
    agents_.set_retirement(agent, true, agent.is_retiring());
    if (status.state == TaskState::kDropped && !agent.info().draining) {
      agents_.mark_unfit(agent, "it drains until every framework's executors have left it");
    }
  }
  if (was_staging && from_agent &&
      (status.state == TaskState::kDropped || status.state == TaskState::kError)) {
    launch_dropped(agent, task, status);
    if (agent.dropped_launches.count >= kMostDroppedLaunches &&
        status.message.starts_with("No executor is expected to launch")) {
      executors_.suspect_phantom(agent, &task);
    }
  }
  if (status.state == TaskState::kFinished) {
    if (was_staging) task_started(agent);
    agent.working_executor = task.executor;
  }
  if (task.kind() == TrackedTask::Kind::kMinion) {
    agent.minion_launches.replacement_due = status.state != TaskState::kFinished;
    agent.clear_ups.left_nothing = ending == contract::TaskEndReason::kLeftNothing;
  }
  if (never_came_up) executors_.ended(task.agent(), task.executor);
}

void AgentHealth::launch_dropped(TrackedAgent& agent, const TrackedTask& task,
                                 const mesos::TaskStatus& status) {
  TrackedAgent::DroppedLaunches& dropped = agent.dropped_launches;
  // Tasks that were launched before the last drop was reported count as part of that drop.
  if (dropped.count > 0 && task.since() <= dropped.last_reported) return;
  dropped.last_reported = context_.now();
  if (++dropped.count < kMostDroppedLaunches) return;
  agents_.mark_unfit(agent,
                     fmt::format("it keeps dropping launches, with {}; see the Mesos agent's log",
                                 describe_task_end(status)));
}

}  // namespace minion::scheduler
