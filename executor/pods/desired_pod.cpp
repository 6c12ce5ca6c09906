#include "executor/pods/desired_pod.h"

#include <algorithm>

#include "common/contract/names.h"
#include "executor/volumes/csi/kubelet_dir.h"

namespace minion::executor {
namespace {

// As on a kubelet, even a forced deletion leaves a container time to notice its signal.
constexpr Duration kShortestGrace = 1s;

// Of several demands, the first cause and the shortest grace period count.
void demand_stop(DesiredPod& desired, Duration grace, std::string cause) {
  grace = std::max(grace, kShortestGrace);
  if (!desired.stop) desired.stop = {grace, std::move(cause)};
  desired.stop->grace = std::min(desired.stop->grace, grace);
}

const TaskRecord* task_that_had_it(const PodSources& sources) {
  const auto found = std::find_if(sources.tasks.begin(), sources.tasks.end(),
                                  [](const TaskRecord* task) { return task->has_had_pod; });
  return found != sources.tasks.end() ? *found : nullptr;
}

// `kubectl replace` drops annotations, which must not cost a pod its task.
const TaskRecord* task_of(const PodSources& sources) {
  const mesos::TaskId named(sources.in_api->meta.annotation(contract::kTaskIdAnnotation));
  if (named.empty()) return task_that_had_it(sources);
  const auto found = std::find_if(sources.tasks.begin(), sources.tasks.end(),
                                  [&](const TaskRecord* task) { return task->task.id == named; });
  return found != sources.tasks.end() ? *found : nullptr;
}

DesiredPod desire_static(const PodSources& sources, const NodeState& node_state) {
  return {.pod = sources.in_manifests,
          .is_static = true,
          .uncounted = sources.uncounted,
          .api_copy = sources.in_api,
          .ports = fixed_host_ports(*sources.in_manifests),
          .defaults = node_state.under_mesos ? node_state.static_defaults : contract::kNoDefaults,
          .held = sources.name_is_taken};
}

DesiredPod desire_bound(const PodSources& sources, const TaskRecord* task) {
  const kube::Pod& pod = *sources.in_api;
  DesiredPod desired{
      .pod = sources.in_api, .api_copy = sources.in_api, .ports = fixed_host_ports(pod)};
  if (pod.meta.deletion_time) {
    demand_stop(desired, pod.meta.deletion_grace.value_or(0s), "The pod was deleted");
  }
  if (task != nullptr) {
    desired.task = task->task.id;
    desired.ports = task->placement->ports;
    desired.defaults = task->placement->defaults;
    // A kill that comes after the pod has finished must not delete it.
    if (task->killed && (desired.stop || !kube::is_terminal(pod.status.phase))) {
      const Duration usual = pod.meta.deletion_grace.value_or(pod.spec.termination_grace);
      demand_stop(desired, std::min(usual, task->kill_grace.value_or(usual)),
                  "Mesos killed the pod's task");
    }
  }
  desired.delete_from_api = desired.stop.has_value();
  return desired;
}

// Rebuilds as much of a pod as its containers' labels tell.
PodPointer pod_from_labels(const PodSources& sources) {
  kube::Pod pod{.meta = {.uid = sources.uid}};
  if (!sources.containers.empty()) {
    const ContainerIdentity& identity = sources.containers.front().identity;
    pod.meta.ns = identity.pod_namespace;
    pod.meta.name = identity.pod_name;
    pod.spec.termination_grace = identity.grace;
  }
  return std::make_shared<const kube::Pod>(std::move(pod));
}

// For a pod that no source wants to run here. `sure` says that every source has been heard.
Removal removal_of_orphan(const PodSources& sources, bool sure) {
  const PodPointer& in_api = sources.in_api ? sources.in_api : sources.summary;
  if (!in_api) return sure ? Removal::kEverything : Removal::kMemory;
  if (in_api->meta.deletion_time || sources.reclaimed) return Removal::kEverything;
  return kube::is_terminal(in_api->status.phase) ? Removal::kVolumes : Removal::kMemory;
}

// For a pod that has containers, files or a task here, and that no source wants.
std::optional<DesiredPod> desire_orphan(const PodSources& sources, const NodeState& node_state) {
  const TaskRecord* task = task_that_had_it(sources);
  std::optional<bool> is_static;
  if (task != nullptr) is_static = false;
  if (!sources.containers.empty()) is_static = sources.containers.front().identity.is_static;
  if (sources.last) is_static = sources.last->is_static;
  const bool sure = (node_state.manifests_known || is_static == false) &&
                    (node_state.api_known || is_static == true);
  if (!sure && !node_state.shutdown_at) return std::nullopt;
  const Removal removal = removal_of_orphan(sources, sure);
  if (sources.containers.empty() && !sources.has_files && task == nullptr &&
      !(sources.has_directory && removal == Removal::kEverything)) {
    return std::nullopt;
  }

  DesiredPod desired{.pod = sources.last ? sources.last->pod : pod_from_labels(sources),
                     .is_static = is_static.value_or(false),
                     .task = task != nullptr ? task->task.id : mesos::TaskId()};
  desired.disowned = !desired.is_static && (sources.in_api || sources.summary || !sure);
  desired.orphan_removal = removal;
  const kube::Pod& pod = *desired.pod;
  // A pod that is gone from the API server has no grace period left, whatever was last seen of it.
  const bool dropped = !desired.is_static && !desired.disowned;
  demand_stop(desired, dropped ? 0s : pod.meta.deletion_grace.value_or(pod.spec.termination_grace),
              desired.is_static  ? "The static pod was removed or changed"
              : sources.expired  ? "The pod finished long ago"
              : desired.disowned ? "The pod no longer belongs to this task"
                                 : "The pod was deleted");
  return desired;
}

// The pod is left as it is in the API server, and the scheduler finds it without a task.
DesiredPod give_up_task(const PodSources& sources, const TaskRecord& task) {
  DesiredPod desired{.pod = sources.in_api, .task = task.task.id, .port_taken = true};
  demand_stop(desired, 0s, "A host port that Mesos offered is in use");
  return desired;
}

std::optional<DesiredPod> desire_from_sources(const PodSources& sources,
                                              const NodeState& node_state) {
  if (sources.in_manifests) return desire_static(sources, node_state);
  if (sources.in_api && !sources.in_api->is_mirror()) {
    const TaskRecord* task = task_of(sources);
    if (task != nullptr && task->task.id == sources.without_port && !task->killed) {
      return give_up_task(sources, *task);
    }
    // A finished pod keeps its exited containers, for their logs, after its task has ended.
    const bool finished = sources.finished || kube::is_terminal(sources.in_api->status.phase);
    const bool kept = finished && !sources.containers.empty() && !sources.expired;
    const bool forgotten = kube::is_terminal(sources.in_api->status.phase) && !kept &&
                           !sources.in_api->meta.deletion_time;
    if ((!node_state.under_mesos && !forgotten) || task != nullptr || kept)
      return desire_bound(sources, task);
  }
  return desire_orphan(sources, node_state);
}

// Until the API server has answered, the pod's checkpoint stands in for the server's copy.
std::optional<DesiredPod> desire_checkpointed(PodSources sources, const NodeState& node_state) {
  sources.in_api = sources.checkpointed;
  std::optional<DesiredPod> desired = desire_from_sources(sources, node_state);
  if (desired && desired->api_copy) {
    desired->api_copy = nullptr;
    desired->checkpointed = true;
  }
  return desired;
}

}  // namespace

std::vector<kube::ContainerPort> fixed_host_ports(const kube::Pod& pod) {
  std::vector<kube::ContainerPort> ports;
  for (const kube::Container& container : pod.spec.containers) {
    std::copy_if(container.ports.begin(), container.ports.end(), std::back_inserter(ports),
                 [](const kube::ContainerPort& port) { return port.host_port != 0; });
  }
  return ports;
}

void note_tasks(const std::map<mesos::TaskId, TaskRecord>& tasks,
                std::map<kube::Uid, PodSources>& all) {
  for (const auto& [id, record] : tasks) {
    if (record.placement && record.state != mesos::TaskState::kStaging && !record.ended()) {
      all[record.placement->pod_uid].tasks.push_back(&record);
    }
  }
}

void mark_expired(std::map<kube::Uid, PodSources>& all) {
  std::multimap<WallTime, PodSources*, std::greater<>> newest_first;
  for (auto& [uid, sources] : all) {
    if (!sources.in_api || sources.in_manifests ||
        !kube::is_terminal(sources.in_api->status.phase) || sources.containers.empty()) {
      continue;
    }
    WallTime finished;
    for (const Container& container : sources.containers)
      finished = std::max(finished, container.finished);
    newest_first.emplace(finished, &sources);
  }
  std::size_t count = 0;
  for (const auto& [finished, sources] : newest_first)
    sources->expired = ++count > kFinishedPodsKept || sources->reclaimed;
}

std::optional<DesiredPod> desired_pod(const PodSources& sources, const NodeState& node_state) {
  const bool from_checkpoint =
      sources.checkpointed && !node_state.api_known && !node_state.shutdown_at;
  std::optional<DesiredPod> desired = from_checkpoint ? desire_checkpointed(sources, node_state)
                                                      : desire_from_sources(sources, node_state);
  if (desired) desired->agent_unreachable = node_state.agent_unreachable;
  if (desired && node_state.shutdown_at) {
    demand_stop(*desired, desired->pod->spec.termination_grace,
                "The pod was terminated because its Mesos executor shut down");
    desired->stop->shutdown_at = node_state.shutdown_at;
    if (csi::is_driver_pod(desired->pod->spec)) {
      *desired->stop->shutdown_at += node_state.extra_time_for_drivers;
    }
  }
  return desired;
}

}  // namespace minion::executor
