#include "scheduler/core/tasks.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/core/load.h"
#include "scheduler/core/probation.h"
#include "scheduler/core/queue.h"
#include "scheduler/core/residents.h"
#include "scheduler/core/sites.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

using Binding = TaskRecord::Binding;
using Stage = TaskRecord::Stage;
using mesos::TaskState;

constexpr Duration kLaunchGrace = 5min;
// The executor sees a pod's deletion too, and usually ends the task without being asked.
constexpr Duration kTimeToEndByItself = 2s;
constexpr Duration kHealthyRun = 10min;
constexpr std::size_t kPastTasksKept = 16;
// An agent drops a launch or two whenever one races with the end of its executor.
constexpr int kMostDroppedLaunches = 3;

// Nothing for the states in which a task is over.
std::optional<Stage> stage_of(TaskState state) {
  switch (state) {
    case TaskState::kStaging: return Stage::kStaging;
    case TaskState::kStarting:
    case TaskState::kRunning:
    case TaskState::kKilling: return Stage::kStarted;
    // After TASK_UNKNOWN the agent may be about to come, if the master has lost its registry.
    case TaskState::kUnknown:
    case TaskState::kUnreachable: return Stage::kUnreachable;
    default: return std::nullopt;
  }
}

std::string describe_end(const mesos::TaskStatus& status) {
  std::string text(to_string(status.state));
  if (!status.reason.empty()) text += fmt::format(" ({})", status.reason);
  if (!status.message.empty()) text += ": " + printable(status.message);
  return text;
}

void acknowledge(State& state, const mesos::TaskId& id, const mesos::AgentId& agent,
                 std::string uuid) {
  if (!uuid.empty()) state.call(mesos::call::Acknowledge{id, agent, std::move(uuid)});
}

void end_task(State& state, const mesos::TaskId& id, std::optional<contract::Ending> ending,
              const std::string& how) {
  const TaskRecord task = std::move(state.tasks.extract(id).mapped());
  uncount_task(state, task);
  rethink_queue(state);
  if (Site* site = find_in(state.sites, task.agent))
    site->task_ended_at = site->busy_at = state.now;
  PodRecord* record = find_in(state.pods, task.pod);
  if (record == nullptr || record->task != id) return;

  if (record->past_tasks.size() == kPastTasksKept) {
    record->past_tasks.erase(record->past_tasks.begin());
  }
  record->past_tasks.push_back(std::exchange(record->task, {}));
  record->orphan = PodRecord::Orphan::kUnchecked;
  if (task.binding != Binding::kRefused) record->last_failure = "its task ended with " + how;
  if (task.binding == Binding::kWritten || task.binding == Binding::kWriting) {
    record->last_ending = ending;
  }
  if (task.binding != Binding::kWritten) record->task_node.clear();
  if (state.now > task.since + kHealthyRun) record->backoff.reset();
  back_off(state, *record);
  relist(state, *record);
  state.pod_agenda.soon(task.pod);
}

void note_start(State& state, Site& site, const TaskRecord& task) {
  site.unfit_backoff.reset();
  site.dropped_launches = 0;
  note_working_agent(state, site, task);
}

// An agent that takes no task stays the emptiest, and so would be chosen for pod after pod.
void note_dropped_launch(State& state, Site& site, const TaskRecord& task,
                         const mesos::TaskStatus& status) {
  // All that were launched before the last one was heard of count as one.
  if (site.dropped_launches > 0 && task.since <= site.dropped_at) return;
  site.dropped_at = state.now;
  if (++site.dropped_launches < kMostDroppedLaunches) return;
  note_unfit(state, site,
             fmt::format("it keeps dropping launches, with {}; see the Mesos agent's log",
                         describe_end(status)));
}

void judge_agent(State& state, const TaskRecord& task, const mesos::TaskStatus& status) {
  const bool never_came_up = status.reason == "REASON_CONTAINER_LAUNCH_FAILED" ||
                             status.reason == "REASON_EXECUTOR_REGISTRATION_TIMEOUT";
  const bool died = status.reason == "REASON_EXECUTOR_TERMINATED";
  Site* site = find_in(state.sites, task.agent);
  if (site == nullptr) return;
  // An agent without the cgroups isolators says so only in these words, and starts no minion that
  // could. Its master lists the executor all the same, so a task without limits would fare no
  // better.
  if (status.source == "SOURCE_AGENT" &&
      status.message.find("limits can only be set") != std::string::npos) {
    note_unfit(state, *site,
               "the agent refuses tasks that have limits; start it with --launcher=linux "
               "--isolation=cgroups/cpu,cgroups/mem");
  }
  if (contract::decode_ending(status.data) == contract::Ending::kAgentUnfit) {
    note_unfit(state, *site, printable(status.message));
  }
  if (is_failed_cgroup_update(status)) {
    lower_limit_ceiling(state, *site, task, status);
    // With a pod, that may be to blame.
    if (task.stage == Stage::kStaging && task.pod.empty()) {
      note_broken_agent(state, *site);
      note_unfit(
          state, *site,
          fmt::format("Mesos cannot write the minion's cgroup: {}", printable(status.message)));
    }
  } else if ((never_came_up || (died && status.state == TaskState::kFailed)) &&
             task.stage == Stage::kStaging && task.executor == state.settings.executor.id) {
    // An earlier executor fails to start when its scheduler no longer serves its binary. That is no
    // fault of the agent's, and the next launch brings the current one.
    note_unfit(state, *site,
               fmt::format("the minion did not start ({}); see stderr in its sandbox",
                           printable(status.message)));
  }
  if (contract::decode_ending(status.data) == contract::Ending::kPortTaken && task.placement) {
    for (const auto& port : task.placement->ports) site->suspect_ports.add(port.host_port);
  }
  if (status.reason == "REASON_AGENT_DRAINING") {
    site->drained = true;
    if (status.state == TaskState::kDropped && !site->agent.draining) {
      note_unfit(state, *site, "it drains until every framework's executors have left it");
    }
  }
  if (task.stage == Stage::kStaging && status.source == "SOURCE_AGENT" &&
      (status.state == TaskState::kDropped || status.state == TaskState::kError)) {
    note_dropped_launch(state, *site, task, status);
  }
  if (status.state == TaskState::kFinished) {
    if (task.stage == Stage::kStaging) note_start(state, *site, task);
    site->working_executor = task.executor;
  }
  if (never_came_up) note_executor_ended(state, task.agent, task.executor);
}

// Whether the task is its pod's latest, and had not started. It may be an earlier scheduler's.
bool was_being_launched(const State& state, const mesos::TaskId& id) {
  const PodRecord* record = find_in(state.pods, contract::pod_of_task(id).value_or(kube::Uid()));
  if (record == nullptr || record->pod->meta.annotation(contract::kTaskIdAnnotation) == id.str()) {
    return false;
  }
  if (const TaskRecord* task = find_in(state.tasks, id)) return task->stage == Stage::kStaging;
  if (record->failed_launch && record->failed_launch->task == id) return true;
  const TaskRecord* current = find_in(state.tasks, record->task);
  return (current == nullptr || current->stage != Stage::kStarted) &&
         std::count(record->past_tasks.begin(), record->past_tasks.end(), id) == 0;
}

void end_known_task(State& state, const TaskRecord& task, const mesos::TaskStatus& status) {
  judge_agent(state, task, status);
  if (task.stage == Stage::kStaging && status.state != TaskState::kFinished) {
    ++state.activity.failed_launches;
  }
  // If the ACCEPT was lost, the master still keeps its offers for us, and from everybody else.
  if (status.reason == "REASON_RECONCILIATION" && !task.offers.empty()) {
    state.call(mesos::call::Decline{task.offers});
  }
  if (status.source != "SOURCE_EXECUTOR") state.actions.emplace_back(action::ListExecutors{});
  end_task(state, status.task, contract::decode_ending(status.data), describe_end(status));
}

void note_end(State& state, const mesos::TaskStatus& status) {
  const bool suspicious = is_failed_cgroup_update(status) && was_being_launched(state, status.task);
  if (const TaskRecord* task = find_in(state.tasks, status.task)) {
    end_known_task(state, *task, status);
  }
  if (suspicious && suspect_pod_of(state, status)) return;
  acknowledge(state, status.task, status.agent, status.uuid);
}

// A task that an earlier scheduler launched, or that has come back from an unreachable agent.
TaskRecord& meet_task(State& state, const mesos::TaskStatus& status) {
  TaskRecord& task = state.tasks[status.task];
  task.pod = contract::pod_of_task(status.task).value_or(kube::Uid());
  task.since = state.now;
  PodRecord* record = find_in(state.pods, task.pod);
  if (record == nullptr || !record->task.empty()) return task;
  const bool named = record->pod->meta.annotation(contract::kTaskIdAnnotation) == status.task.str();
  // With an annotation, the pod has had a task, and pods.cpp decides whether it may have another.
  if (!named && (record->pod->meta.annotations.contains(contract::kTaskIdAnnotation) &&
                 record->pod->bound())) {
    return task;
  }
  // A task runs only once its pod has named it, whatever has become of the annotation since.
  if (named || (status.state == TaskState::kRunning && record->pod->bound())) {
    task.binding = Binding::kWritten;
    task.annotated = true;
  }
  record->task = status.task;
  if (const Site* site = find_in(state.sites, status.agent)) record->task_node = site->node_name;
  state.pod_agenda.soon(task.pod);
  return task;
}

StringMap binding_annotations(const mesos::TaskId& id, const TaskRecord& task, const Site* site) {
  StringMap annotations = task.placement->annotations;
  const auto set = [&](std::string_view key, std::string value) {
    annotations[std::string(key)] = std::move(value);
  };
  set(contract::kTaskIdAnnotation, id.str());
  set(contract::kAgentIdAnnotation, task.agent.str());
  set(contract::kOfferIdAnnotation, task.placement->offer.str());
  set(contract::kExecutorIdAnnotation, task.executor.str());
  set(contract::kBindingHostAnnotation,
      site != nullptr ? site->agent.hostname : task.placement->node_name);
  return annotations;
}

bool is_wanted(const State& state, const mesos::TaskId& id, const TaskRecord& task) {
  if (contract::is_starter(id)) return state.now < task.since + kLaunchGrace;
  const PodRecord* record = find_in(state.pods, task.pod);
  if (record == nullptr || record->task != id || task.binding == Binding::kRefused) return false;
  // From the binding on, it is the executor that ends the task when the pod ends.
  if (task.binding != Binding::kNone) return true;
  return !record->pod->terminating() && !record->pod->finished() &&
         state.now < task.since + kLaunchGrace;
}

// Whether waiting for an unreachable task's return has no point. Should it return, it is killed.
bool is_beyond_hope(State& state, const TaskRecord& task) {
  if (task.killing || task.binding == Binding::kNone) return true;
  const Site* site = site_of_node(state, state.pods.at(task.pod).node_name());
  return site != nullptr && site->node && site->agent.id != task.agent;
}

// `kubectl replace` drops them, which would take the pod out of its Services.
void restore_annotations(State& state, const mesos::TaskId& id, TaskRecord& task) {
  if (!task.annotated || !task.placement) return;
  const PodPointer& pod = state.pods.at(task.pod).pod;
  if (pod->meta.annotations.contains(contract::kTaskIdAnnotation)) return;
  task.annotated = false;
  state.actions.emplace_back(
      action::Bind{pod, id, task.placement->node_name,
                   binding_annotations(id, task, find_in(state.sites, task.agent))});
}

// A scheduler that has restarted learns of a task's holds only when the task starts.
bool has_lost_a_hold(const State& state, const PodRecord& record) {
  const std::vector<std::string> own = holds_of(state, record);
  return std::any_of(own.begin(), own.end(), [&](const std::string& hold) {
    const auto* claimants = find_in(state.claimants, hold);
    return claimants != nullptr &&
           std::any_of(claimants->begin(), claimants->end(), [&](const auto& claimant) {
             const auto& [reserved, uid] = claimant;
             return !reserved && uid != record.pod->meta.uid;
           });
  });
}

void bind_pod(State& state, const mesos::TaskId& id, TaskRecord& task) {
  PodRecord& record = state.pods.at(task.pod);
  if (has_lost_a_hold(state, record)) {
    return note_binding(state, id, fail("what was reserved for it has gone to another pod"));
  }
  record.task_node = task.placement->node_name;
  relist(state, record);
  task.binding = Binding::kWriting;
  state.actions.emplace_back(
      action::Bind{record.pod, id, task.placement->node_name,
                   binding_annotations(id, task, find_in(state.sites, task.agent))});
}

void review_task(State& state, const mesos::TaskId& id, TaskRecord& task,
                 mesos::call::Reconcile& questions) {
  if (!task.killing && !is_wanted(state, id, task)) {
    task.killing = true;
    task.remind_at = state.now + (task.binding == Binding::kWritten ? kTimeToEndByItself : 0s);
    task.reminders.reset();
  }
  if (task.stage == Stage::kUnreachable && is_beyond_hope(state, task)) {
    end_task(state, id, std::nullopt, "TASK_UNREACHABLE");
    return;
  }
  if (!task.killing && task.binding == Binding::kNone) {
    state.task_agenda.at(task.since + kLaunchGrace, id);
    if (task.stage == Stage::kStarted && task.placement && !task.pod.empty())
      bind_pod(state, id, task);
  }
  if (!task.killing) restore_annotations(state, id, task);
  if (task.killing || task.binding == Binding::kWritten) {
    acknowledge(state, id, task.agent, std::exchange(task.unacknowledged, ""));
  }
  if (task.remind_at <= state.now) {
    task.remind_at = state.now + task.reminders.next(state.random);
    if (task.killing) state.call(mesos::call::Kill{id, task.agent});
    if (!task.killing) questions.tasks.emplace_back(id, task.agent);
  }
  if (task.remind_at != TimePoint::max()) state.task_agenda.at(task.remind_at, id);
}

// The implicit kind finds the tasks that we do not know, and the explicit kind those that the
// master does not.
void reconcile_all(State& state) {
  const Duration interval = state.settings.reconcile_interval;
  state.reconcile_at = interval > 0s ? state.now + interval : TimePoint::max();
  state.call(mesos::call::Reconcile{});
  for (auto& [id, task] : state.tasks) {
    task.remind_at = state.now;
    task.reminders.reset();
    state.task_agenda.soon(id);
  }
}

}  // namespace

void note_launch(State& state, const mesos::TaskId& id, const Site& site,
                 std::vector<mesos::OfferId> offers, contract::Placement placement) {
  TaskRecord& task = state.tasks[id];
  task.pod = placement.pod_uid;
  count_task(state, id, task, site.agent.id);
  task.stage = Stage::kStaging;
  task.placement = std::move(placement);
  task.executor = site.executor->id;
  task.offers = std::move(offers);
  if (const Waiting* waiting = find_in(state.queue, task.pod)) task.queued_at = waiting->since;
  ++state.activity.launches;
  task.since = state.now;
  task.remind_at = state.now + task.reminders.next(state.random);
  state.task_agenda.at(task.remind_at, id);
  if (PodRecord* record = find_in(state.pods, task.pod)) {
    record->task = id;
    record->task_node = site.node_name;
    relist(state, *record);
  }
}

void note_update(State& state, const mesos::TaskStatus& status) {
  const std::optional<Stage> stage = stage_of(status.state);
  if (!stage) return note_end(state, status);

  TaskRecord* known = find_in(state.tasks, status.task);
  TaskRecord& task = known != nullptr ? *known : meet_task(state, status);
  if (!status.agent.empty()) count_task(state, status.task, task, status.agent);
  if (!status.uuid.empty()) task.unacknowledged = status.uuid;
  if (!status.executor.empty()) task.executor = status.executor;
  if (!task.placement) {
    auto placement = contract::decode_placement(status.data);
    if (placement && placement->pod_uid == task.pod) task.placement = std::move(*placement);
    if (PodRecord* record = find_in(state.pods, task.pod)) relist(state, *record);
  }
  if (Site* site = find_in(state.sites, task.agent); site != nullptr && stage == Stage::kStarted) {
    if (task.stage == Stage::kStaging || state.suspects.contains(task.pod)) {
      if (task.binding == Binding::kNone && crowds_out_earlier_pods(state, *site, task)) {
        task.binding = Binding::kRefused;
        state.pods.at(task.pod).last_failure =
            "its CPU limit leaves no room for the pods that ran on " + site->node_name;
      }
      note_start(state, *site, task);
    }
    if (task.executor.empty() && site->executor) task.executor = site->executor->id;
    site->working_executor = task.executor;
  }
  if (task.killing && task.stage == Stage::kUnreachable) task.remind_at = state.now;
  if (!task.killing && stage != Stage::kStaging) task.remind_at = TimePoint::max();
  task.stage = *stage;
  task.offers.clear();
  state.task_agenda.soon(status.task);
}

void note_binding(State& state, const mesos::TaskId& id, const Result<>& outcome) {
  TaskRecord* task = find_in(state.tasks, id);
  PodRecord* record = task != nullptr ? find_in(state.pods, task->pod) : nullptr;
  if (record == nullptr) return;
  state.task_agenda.soon(id);
  if (outcome) {
    task->binding = Binding::kWritten;
    if (const auto queued = std::exchange(task->queued_at, std::nullopt)) {
      state.activity.note_binding(state.now, state.now - *queued);
    }
    state.actions.emplace_back(
        action::Announce{"Pod", record->pod->meta, false, "Scheduled",
                         fmt::format("Successfully assigned {} to {}, as task {}",
                                     record->pod->meta.key(), task->placement->node_name, id)});
  } else if (task->binding != Binding::kWritten) {
    task->binding = Binding::kRefused;
    record->last_failure = "it could not be bound: " + outcome.error().message;
  }
}

void adopt_annotated_task(State& state, PodRecord& record, const Pod& pod) {
  const mesos::TaskId id(pod.meta.annotation(contract::kTaskIdAnnotation));
  const NodePointer* node = find_in(state.nodes, pod.spec.node_name);
  // A manifest that was copied from a running pod names the task of that one.
  if (!pod.bound() || contract::pod_of_task(id) != pod.meta.uid) return;
  if (node != nullptr && !is_ours(state, **node)) return;
  if (record.task == id) {
    state.tasks.at(id).binding = Binding::kWritten;
    state.tasks.at(id).annotated = true;
    state.task_agenda.soon(id);
    return;
  }
  if (std::count(record.past_tasks.begin(), record.past_tasks.end(), id) > 0) return;

  if (!record.task.empty()) state.task_agenda.soon(record.task);
  record.task = id;
  const auto [entry, added] = state.tasks.try_emplace(id);
  TaskRecord& task = entry->second;
  task.binding = Binding::kWritten;
  if (added) {
    task.pod = pod.meta.uid;
    task.since = state.now;
    count_task(state, id, task, mesos::AgentId(pod.meta.annotation(contract::kAgentIdAnnotation)));
    task.remind_at = state.now;
  }
  state.task_agenda.soon(id);
}

void review_tasks(State& state) {
  if (state.reconcile_at <= state.now) reconcile_all(state);
  mesos::call::Reconcile questions;
  while (const auto id = state.task_agenda.take_due(state.now)) {
    if (TaskRecord* task = find_in(state.tasks, *id)) review_task(state, *id, *task, questions);
  }
  if (!questions.tasks.empty()) state.call(std::move(questions));
}

}  // namespace minion::scheduler
