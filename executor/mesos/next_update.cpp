#include "executor/mesos/next_update.h"

#include "common/contract/extension.h"

namespace minion::executor {
namespace {

using contract::TaskEndReason;
using mesos::TaskState;

// How long a new task waits for a node that is not fit yet. The first applies if the node knows
// what is wrong, and the second while its first checks have not ended.
constexpr Duration kWaitDuringOutage = 10s;
constexpr Duration kWaitForFirstChecks = 1min;

std::optional<TaskUpdate> admit_task(const TaskRecord& record, const TaskFacts& facts) {
  const Fitness& fitness = facts.fitness;
  if (fitness.verdict == Fitness::Verdict::kFit) {
    if (!record.placement->pod_uid.empty()) return TaskUpdate{TaskState::kStarting};
    return TaskUpdate{TaskState::kRunning};
  }
  const bool known = !fitness.problem.empty();
  if (fitness.verdict == Fitness::Verdict::kNotYet &&
      facts.now - record.received < (known ? kWaitDuringOutage : kWaitForFirstChecks)) {
    return std::nullopt;
  }
  return TaskUpdate{
      TaskState::kFailed,
      known ? fitness.problem : "The container runtime or the API server does not answer",
      TaskEndReason::kAgentUnfit};
}

std::optional<TaskUpdate> follow_pod(const TaskRecord& record, const PodProgress& pod) {
  if (pod.refused) return TaskUpdate{TaskState::kFailed, pod.message, TaskEndReason::kRefused};
  if (!pod.settled) {
    if (record.state == TaskState::kRunning || pod.phase == kube::Phase::kPending ||
        pod.port_taken) {
      return {};
    }
    return TaskUpdate{TaskState::kRunning};
  }
  if (pod.port_taken) return TaskUpdate{TaskState::kFailed, pod.message, TaskEndReason::kPortTaken};
  if (pod.disowned) return TaskUpdate{TaskState::kKilled, pod.message};
  const TaskState state = pod.stopped                            ? TaskState::kKilled
                          : pod.phase == kube::Phase::kSucceeded ? TaskState::kFinished
                                                                 : TaskState::kFailed;
  return TaskUpdate{state, pod.message, TaskEndReason::kPodEnded};
}

std::optional<TaskUpdate> follow_extension(const TaskRecord& record, const TaskFacts& facts) {
  if (record.killed) return TaskUpdate{TaskState::kKilled};
  if (facts.surplus) return TaskUpdate{TaskState::kFinished, "Its resources are no longer needed"};
  if (record.state == TaskState::kStaging) return TaskUpdate{TaskState::kRunning};
  return std::nullopt;
}

}  // namespace

std::optional<TaskUpdate> next_update(const TaskRecord& record, const TaskFacts& facts) {
  if (record.ended()) return std::nullopt;
  if (contract::is_minion_task(record.task.id) && record.state == TaskState::kRunning) {
    if (!record.killed && !facts.ready_to_exit) return std::nullopt;
    return TaskUpdate{TaskState::kKilled, record.killed ? "" : "The minion is stopping",
                      facts.leaves_nothing ? TaskEndReason::kLeftNothing : TaskEndReason::kNoPod};
  }
  if (contract::extension_of_task(record.task.id)) return follow_extension(record, facts);
  if (facts.pod) return follow_pod(record, *facts.pod);
  if (facts.superseded) {
    return TaskUpdate{TaskState::kKilled, "The pod has another task"};
  }
  // A new executor has not yet found out what became of the pod.
  if (record.has_had_pod) return std::nullopt;

  if (record.killed || facts.shutting_down) {
    return TaskUpdate{TaskState::kKilled, "The task was ended before its pod arrived",
                      TaskEndReason::kNoPod};
  }
  if (!record.placement) {
    return TaskUpdate{TaskState::kFailed, record.placement.error().message, TaskEndReason::kNoPod};
  }
  if (record.state == TaskState::kStaging) return admit_task(record, facts);
  if (facts.now - record.received < facts.launch_grace) return std::nullopt;
  if (facts.fitness.verdict != Fitness::Verdict::kFit) return admit_task(record, facts);
  return TaskUpdate{TaskState::kFailed,
                    fmt::format("The pod was not bound to this task within {}",
                                format_duration(facts.launch_grace)),
                    TaskEndReason::kNoPod};
}

}  // namespace minion::executor
