#include "executor/pods/assignment.h"

#include <algorithm>

#include "common/contract/names.h"

namespace minion::executor {
namespace {

// As on a kubelet, even a forced deletion leaves a container time to notice its signal.
constexpr Duration kShortestGrace = 1s;

std::vector<kube::ContainerPort> fixed_ports(const kube::Pod& pod) {
  std::vector<kube::ContainerPort> ports;
  for (const kube::Container& container : pod.spec.containers) {
    std::copy_if(container.ports.begin(), container.ports.end(), std::back_inserter(ports),
                 [](const kube::ContainerPort& port) { return port.host_port != 0; });
  }
  return ports;
}

// The first cause stands, and the shortest grace.
void demand_stop(Assignment& assignment, Duration grace, std::string cause) {
  grace = std::max(grace, kShortestGrace);
  if (!assignment.stop) assignment.stop = {grace, std::move(cause)};
  assignment.stop->grace = std::min(assignment.stop->grace, grace);
}

const TaskRecord* task_that_had_it(const Sightings& seen) {
  const auto found = std::find_if(seen.tasks.begin(), seen.tasks.end(),
                                  [](const TaskRecord* task) { return task->has_had_pod; });
  return found != seen.tasks.end() ? *found : nullptr;
}

// `kubectl replace` drops annotations, which must not cost a pod its task.
const TaskRecord* task_of(const Sightings& seen) {
  const mesos::TaskId named(seen.in_api->meta.annotation(contract::kTaskIdAnnotation));
  if (named.empty()) return task_that_had_it(seen);
  const auto found = std::find_if(seen.tasks.begin(), seen.tasks.end(),
                                  [&](const TaskRecord* task) { return task->task.id == named; });
  return found != seen.tasks.end() ? *found : nullptr;
}

Assignment assign_static(const Sightings& seen, const Situation& situation) {
  return {.pod = seen.in_manifests,
          .is_static = true,
          .api_copy = seen.in_api,
          .ports = fixed_ports(*seen.in_manifests),
          .default_limits =
              situation.under_mesos ? std::optional(situation.static_default_limits) : std::nullopt,
          .held = seen.name_is_taken};
}

Assignment assign_bound(const Sightings& seen, const TaskRecord* task) {
  const kube::Pod& pod = *seen.in_api;
  Assignment assignment{.pod = seen.in_api, .api_copy = seen.in_api, .ports = fixed_ports(pod)};
  if (pod.meta.deletion_time) {
    demand_stop(assignment, pod.meta.deletion_grace.value_or(0s), "The pod was deleted");
  }
  if (task != nullptr) {
    assignment.task = task->task.id;
    assignment.task_memory = task->task.memory;
    assignment.task_cpu_limit = task->placement->cpu_limit;
    assignment.ports = task->placement->ports;
    assignment.default_limits = task->placement->default_limits;
    // A kill that comes too late must not cost a finished pod its record.
    if (task->killed && (assignment.stop || !kube::is_terminal(pod.status.phase))) {
      const Duration usual = pod.meta.deletion_grace.value_or(pod.spec.termination_grace);
      demand_stop(assignment, std::min(usual, task->kill_grace.value_or(usual)),
                  "Mesos killed the pod's task");
    }
  }
  assignment.delete_from_api = assignment.stop.has_value();
  return assignment;
}

// As much of a pod as its containers' labels tell.
PodPointer pod_from_labels(const Sightings& seen) {
  kube::Pod pod{.meta = {.uid = seen.uid}};
  if (!seen.containers.empty()) {
    const ContainerIdentity& identity = seen.containers.front().identity;
    pod.meta.ns = identity.pod_namespace;
    pod.meta.name = identity.pod_name;
    pod.spec.termination_grace = identity.grace;
  }
  return std::make_shared<const kube::Pod>(std::move(pod));
}

// Something of the pod is here, and no source wants it.
std::optional<Assignment> assign_stray(const Sightings& seen, const Situation& situation) {
  const TaskRecord* task = task_that_had_it(seen);
  if (seen.containers.empty() && !seen.has_files && task == nullptr) return std::nullopt;
  std::optional<bool> is_static;
  if (task != nullptr) is_static = false;
  if (!seen.containers.empty()) is_static = seen.containers.front().identity.is_static;
  if (seen.last) is_static = seen.last->is_static;
  const bool sure = (situation.manifests_known || is_static == false) &&
                    (situation.api_known || is_static == true);
  if (!sure && !situation.shutdown_at) return std::nullopt;

  Assignment assignment{.pod = seen.last ? seen.last->pod : pod_from_labels(seen),
                        .is_static = is_static.value_or(false),
                        .task = task != nullptr ? task->task.id : mesos::TaskId()};
  assignment.disowned = !assignment.is_static && (seen.in_api || !sure);
  const kube::Pod& pod = *assignment.pod;
  // The API server drops only a pod that has no grace left, whatever was last seen of it here.
  const bool dropped = !assignment.is_static && !assignment.disowned;
  demand_stop(assignment,
              dropped ? 0s : pod.meta.deletion_grace.value_or(pod.spec.termination_grace),
              assignment.is_static  ? "The static pod was removed or changed"
              : seen.expired        ? "The pod finished long ago"
              : assignment.disowned ? "The pod no longer belongs to this task"
                                    : "The pod was deleted");
  return assignment;
}

// The pod is left as it is in the API server, and the scheduler finds it without a task.
Assignment give_up_task(const Sightings& seen, const TaskRecord& task) {
  Assignment assignment{.pod = seen.in_api, .task = task.task.id, .port_taken = true};
  demand_stop(assignment, 0s, "A host port that Mesos offered is in use");
  return assignment;
}

std::optional<Assignment> assign_in_service(const Sightings& seen, const Situation& situation) {
  if (seen.in_manifests) return assign_static(seen, situation);
  if (seen.in_api && !seen.in_api->is_mirror()) {
    const TaskRecord* task = task_of(seen);
    if (task != nullptr && task->task.id == seen.without_port && !task->killed) {
      return give_up_task(seen, *task);
    }
    // A finished pod keeps its exited containers, for their logs, after its task has ended.
    const bool finished = seen.finished || kube::is_terminal(seen.in_api->status.phase);
    const bool kept = finished && !seen.containers.empty() && !seen.expired;
    const bool forgotten =
        kube::is_terminal(seen.in_api->status.phase) && !kept && !seen.in_api->meta.deletion_time;
    if ((!situation.under_mesos && !forgotten) || task != nullptr || kept)
      return assign_bound(seen, task);
  }
  return assign_stray(seen, situation);
}

// Until the API server is known, the node carries on as if it showed what it last did.
std::optional<Assignment> assign_remembered(Sightings seen, const Situation& situation) {
  seen.in_api = seen.remembered;
  std::optional<Assignment> assignment = assign_in_service(seen, situation);
  if (assignment && assignment->api_copy) {
    assignment->api_copy = nullptr;
    assignment->remembered = true;
  }
  return assignment;
}

}  // namespace

void note_tasks(const std::map<mesos::TaskId, TaskRecord>& tasks,
                std::map<kube::Uid, Sightings>& all) {
  for (const auto& [id, record] : tasks) {
    if (record.placement && record.state != mesos::TaskState::kStaging && !record.ended()) {
      all[record.placement->pod_uid].tasks.push_back(&record);
    }
  }
}

void mark_expired(std::map<kube::Uid, Sightings>& all) {
  std::multimap<WallTime, Sightings*, std::greater<>> newest_first;
  for (auto& [uid, seen] : all) {
    if (!seen.in_api || seen.in_manifests || !kube::is_terminal(seen.in_api->status.phase) ||
        seen.containers.empty()) {
      continue;
    }
    WallTime finished;
    for (const Container& container : seen.containers)
      finished = std::max(finished, container.finished);
    newest_first.emplace(finished, &seen);
  }
  std::size_t count = 0;
  for (const auto& [finished, seen] : newest_first) seen->expired = ++count > kFinishedPodsKept;
}

kube::Pod outline_of(const kube::Pod& finished) {
  kube::Pod outline{.meta = finished.meta, .status = {.phase = finished.status.phase}};
  outline.meta.labels.clear();
  outline.meta.annotations.clear();
  return outline;
}

std::optional<Assignment> assign(const Sightings& seen, const Situation& situation) {
  const bool from_memory = seen.remembered && !situation.api_known && !situation.shutdown_at;
  std::optional<Assignment> assignment =
      from_memory ? assign_remembered(seen, situation) : assign_in_service(seen, situation);
  if (assignment) assignment->agent_unreachable = situation.agent_unreachable;
  if (assignment && situation.shutdown_at) {
    demand_stop(*assignment, assignment->pod->spec.termination_grace,
                "The pod was terminated because its Mesos executor shut down");
    assignment->stop->shutdown_at = situation.shutdown_at;
  }
  return assignment;
}

}  // namespace minion::executor
