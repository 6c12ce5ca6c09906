#include "scheduler/core/probation.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/core/load.h"
#include "scheduler/core/queue.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// The pods that ran on the agent wait meanwhile. It usually takes a second or two.
constexpr Duration kLongestProbation = 30s;
constexpr Duration kLongestSuspicion = 10min;
constexpr Duration kBarAfterDeletion = 1h;
constexpr Duration kBetweenAnnotationWrites = 5s;
constexpr int kFailedLaunchVersion = 1;

std::string encode_failed_launch(const std::optional<FailedLaunch>& launch) {
  if (!launch) return "";
  return Json::object({{"version", kFailedLaunchVersion},
                       {"task", launch->task.str()},
                       {"agent", launch->agent.str()},
                       {"error", launch->error},
                       {"barred", launch->barred}})
      .dump();
}

std::optional<FailedLaunch> decode_failed_launch(const Pod& pod, TimePoint now) {
  if (!pod.meta.annotations.contains(kFailedLaunchAnnotation)) return std::nullopt;
  const Json json = Json::parse(pod.meta.annotation(kFailedLaunchAnnotation)).value_or(Json());
  const mesos::TaskId task(json["task"].string());
  // A manifest that was copied from a barred pod names the task of that one.
  if (json["version"].integer() != kFailedLaunchVersion ||
      contract::pod_of_task(task) != pod.meta.uid) {
    return std::nullopt;
  }
  return FailedLaunch{.task = task,
                      .agent = mesos::AgentId(json["agent"].string()),
                      .error = printable(json["error"].text(), 1000),
                      .barred = json["barred"].boolean(),
                      .since = now,
                      .hearsay = true};
}

// In the order of what a cgroup is most likely to refuse.
auto size_for_cgroup(const State& state, const Pod& pod) {
  const auto [requests, limits] = contract::pod_resources(pod.spec, state.settings.default_limits);
  return std::tuple(limits.cpu, requests.cpu, limits.memory, requests.memory);
}

bool are_like_replicas(const State& state, const Pod& one, const Pod& other) {
  return one.controller == other.controller && one.meta.ns == other.meta.ns &&
         size_for_cgroup(state, one) == size_for_cgroup(state, other);
}

void set_failed_launch(State& state, PodRecord& record, std::optional<FailedLaunch> launch) {
  const kube::Uid& uid = record.pod->meta.uid;
  state.suspects.erase(uid);
  state.barred.erase(uid);
  if (launch) (launch->barred ? state.barred : state.suspects).insert(uid);
  record.failed_launch = std::move(launch);
  record.annotate_at = state.now;
  state.pod_agenda.soon(uid);
  if (state.queue.contains(uid)) state.queue_agenda.soon(uid);
  state.revive_wanted = true;
  rethink_queue(state);
}

std::vector<kube::Uid> launched_on(const State& state, const std::set<kube::Uid>& pods,
                                   const mesos::AgentId& agent) {
  std::vector<kube::Uid> found;
  std::copy_if(pods.begin(), pods.end(), std::back_inserter(found), [&](const kube::Uid& uid) {
    return state.pods.at(uid).failed_launch->agent == agent;
  });
  return found;
}

void bar_all_of_its_size(State& state, const Pod& pod, const mesos::AgentId& agent) {
  for (const kube::Uid& uid : launched_on(state, state.suspects, agent)) {
    PodRecord& record = state.pods.at(uid);
    if (size_for_cgroup(state, *record.pod) != size_for_cgroup(state, pod)) continue;
    FailedLaunch launch = *record.failed_launch;
    launch.barred = true;
    set_failed_launch(state, record, std::move(launch));
  }
  if (Site* site = find_in(state.sites, agent)) site->proof_due_at = state.now + kLongestProbation;
}

bool keeps_agent_for_suspect(const State& state, const Site& site) {
  const std::vector<kube::Uid> suspects = launched_on(state, state.suspects, site.agent.id);
  return std::any_of(suspects.begin(), suspects.end(), [&](const kube::Uid& uid) {
    const PodRecord& record = state.pods.at(uid);
    if (const TaskRecord* task = find_in(state.tasks, record.task)) {
      return task->agent == site.agent.id && task->stage == TaskRecord::Stage::kStaging;
    }
    if (record.failed_launch->hearsay && load_of(state, site).tasks > 0) return false;
    return state.now < record.failed_launch->since + kLongestProbation;
  });
}

// A bound pod must have time left to get its task.
TimePoint end_of_suspicion(const State& state, const PodRecord& record) {
  const Duration longest =
      record.pod->bound() ? state.settings.bound_pod_timeout / 2 : kLongestSuspicion;
  const FailedLaunch& launch = *record.failed_launch;
  return launch.since + std::min(longest, launch.hearsay ? kLongestProbation : kLongestSuspicion);
}

}  // namespace

// A new executor's cgroup is first written as its container is launched.
bool is_failed_cgroup_update(const mesos::TaskStatus& status) {
  return status.reason == "REASON_CONTAINER_UPDATE_FAILED" ||
         (status.reason == "REASON_CONTAINER_LAUNCH_FAILED" &&
          status.message.find("Failed to update") != std::string::npos);
}

bool suspect_pod_of(State& state, const mesos::TaskStatus& status) {
  PodRecord* record = find_in(state.pods, contract::pod_of_task(status.task).value_or(kube::Uid()));
  if (record == nullptr) return false;
  std::optional<FailedLaunch>& earlier = record->failed_launch;
  if (earlier && earlier->barred) return false;
  // Mesos repeats an update after 10 s, and the annotation is waited for no longer than that.
  if (earlier && earlier->task == status.task) {
    record->held_acknowledgement.reset();
    if (earlier->agent == status.agent) earlier->hearsay = false;
    return false;
  }
  const bool was_alone = earlier && earlier->agent == status.agent;
  set_failed_launch(
      state, *record,
      FailedLaunch{status.task, status.agent, printable(status.message, 1000), false, state.now});
  if (was_alone) bar_all_of_its_size(state, *record->pod, status.agent);
  record->not_before = std::min(record->not_before, state.now + 1s);
  if (status.uuid.empty()) return false;
  record->held_acknowledgement = {status.task, status.agent, status.uuid};
  return true;
}

bool crowds_out_earlier_pods(const State& state, const Site& site, const TaskRecord& task) {
  if (!state.suspects.contains(task.pod) || !has_limit_ceiling(state, site)) return false;
  const LimitCeiling& ceiling = *site.limit_ceiling;
  return !state.pods.at(task.pod).pod->has_run() &&
         ceiling.proven + task.cpu_limit > std::max(ceiling.most, task.cpu_limit);
}

void note_working_agent(State& state, Site& site, const TaskRecord& task) {
  site.proof_due_at = {};
  if (!state.suspects.contains(task.pod)) return;
  PodRecord& record = state.pods.at(task.pod);
  if (record.failed_launch->agent != site.agent.id) {
    return set_failed_launch(state, record, std::nullopt);
  }
  if (site.limit_ceiling) {
    site.limit_ceiling->most = std::max(site.limit_ceiling->most, task.cpu_limit);
  }
  for (const kube::Uid& uid : launched_on(state, state.suspects, site.agent.id)) {
    set_failed_launch(state, state.pods.at(uid), std::nullopt);
  }
}

void note_broken_agent(State& state, Site& site) {
  site.proof_due_at = {};
  site.limit_ceiling.reset();
  std::erase_if(state.past_bars, [&](const PastBar& bar) { return bar.agent == site.agent.id; });
  for (const kube::Uid& uid : launched_on(state, state.barred, site.agent.id)) {
    PodRecord& record = state.pods.at(uid);
    // One that was barred long ago failed while the agent still worked.
    if (state.now < record.failed_launch->since + kLongestSuspicion) {
      set_failed_launch(state, record, std::nullopt);
    }
  }
}

void follow_failed_launch(State& state, PodRecord& record, const PodPointer& before) {
  const Pod& pod = *record.pod;
  if (!before) {
    if (auto launch = decode_failed_launch(pod, state.now)) {
      set_failed_launch(state, record, std::move(launch));
    }
    return;
  }
  if (!record.failed_launch) return;
  const bool removed = !pod.meta.annotations.contains(kFailedLaunchAnnotation) &&
                       before->meta.annotation(kFailedLaunchAnnotation) ==
                           encode_failed_launch(record.failed_launch);
  if (removed || size_for_cgroup(state, *before) != size_for_cgroup(state, pod)) {
    set_failed_launch(state, record, std::nullopt);
  }
}

void review_failed_launch(State& state, PodRecord& record) {
  const Pod& pod = *record.pod;
  if (state.suspects.contains(pod.meta.uid) && record.task.empty()) {
    if (pod.terminating() || pod.finished() || end_of_suspicion(state, record) <= state.now) {
      set_failed_launch(state, record, std::nullopt);
    } else {
      state.pod_agenda.at(end_of_suspicion(state, record), pod.meta.uid);
    }
  }
  const std::string wanted = encode_failed_launch(record.failed_launch);
  if (pod.meta.annotation(kFailedLaunchAnnotation) == wanted) {
    if (auto held = std::exchange(record.held_acknowledgement, std::nullopt)) state.call(*held);
    return;
  }
  // One that this scheduler did not write, and does not believe, is left alone.
  if (!record.annotate_at) return;
  if (*record.annotate_at <= state.now) {
    record.annotate_at = state.now + kBetweenAnnotationWrites;
    const Json annotations =
        Json::object({{kFailedLaunchAnnotation, wanted.empty() ? Json() : Json(wanted)}});
    const Json metadata = Json::object({{"uid", pod.meta.uid.str()}, {"annotations", annotations}});
    state.actions.emplace_back(action::Patch{
        pod.meta.uid, {kube::pod_path(pod.meta), Json::object({{"metadata", metadata}})}});
  }
  state.pod_agenda.at(*record.annotate_at, pod.meta.uid);
}

void forget_failed_launch(State& state, const PodRecord& record) {
  if (record.held_acknowledgement) state.call(*record.held_acknowledgement);
  if (!record.failed_launch) return;
  const Pod& pod = *record.pod;
  state.suspects.erase(pod.meta.uid);
  if (state.barred.erase(pod.meta.uid) == 0 || pod.controller.empty()) return;
  std::erase_if(state.past_bars, [&](const PastBar& bar) {
    return bar.until <= state.now || are_like_replicas(state, *bar.pod, pod);
  });
  state.past_bars.push_back(
      {record.pod, record.failed_launch->agent, state.now + kBarAfterDeletion});
}

std::string describe_failed_launch(const State& state, const FailedLaunch& launch) {
  const Site* site = find_in(state.sites, launch.agent);
  const std::string& node = site != nullptr ? site->agent.hostname : launch.agent.str();
  if (!launch.barred) {
    return fmt::format(
        "Mesos ended the minion on {} as it launched this pod, which will be tried there alone: {}",
        node, launch.error);
  }
  return fmt::format(
      "Mesos cannot apply the pod's resources, and ended the minion on {} for that; lower them, or "
      "remove the annotation {} to try again: {}",
      node, kFailedLaunchAnnotation, launch.error);
}

Refusal why_barred(const State& state, const PodRecord& record) {
  if (record.failed_launch && record.failed_launch->barred) {
    return describe_failed_launch(state, *record.failed_launch);
  }
  // Or each further replica would end another minion.
  const Pod& pod = *record.pod;
  if (pod.controller.empty() || pod.has_run()) return std::nullopt;
  const auto because_of = [](const Pod& other) {
    return fmt::format(
        "Mesos cannot apply the resources of pod {}, which has the same ones and the same "
        "controller; lower them",
        other.meta.name);
  };
  for (const kube::Uid& uid : state.barred) {
    const Pod& other = *state.pods.at(uid).pod;
    if (are_like_replicas(state, other, pod)) return because_of(other);
  }
  for (const PastBar& bar : state.past_bars) {
    if (state.now < bar.until && are_like_replicas(state, *bar.pod, pod)) {
      return because_of(*bar.pod);
    }
  }
  return std::nullopt;
}

bool is_next_suspect(const State& state, const Site& site, const kube::Uid& pod) {
  const PodRecord& record = state.pods.at(pod);
  if (record.failed_launch->agent != site.agent.id || load_of(state, site).tasks > 0) return false;
  const std::vector<kube::Uid> suspects = launched_on(state, state.suspects, site.agent.id);
  return std::none_of(suspects.begin(), suspects.end(), [&](const kube::Uid& uid) {
    const PodRecord& other = state.pods.at(uid);
    if (other.failed_launch->hearsay && !record.failed_launch->hearsay) return false;
    // Mesos drops a launch while the executor that has ended has an unacknowledged update.
    return other.held_acknowledgement ||
           size_for_cgroup(state, *other.pod) > size_for_cgroup(state, *record.pod);
  });
}

bool is_on_probation(const State& state, const Site& site) {
  return state.now < site.proof_due_at || keeps_agent_for_suspect(state, site);
}

bool needs_proof(const State& state, const Site& site) {
  return state.now < site.proof_due_at && !keeps_agent_for_suspect(state, site) &&
         load_of(state, site).tasks == 0;
}

}  // namespace minion::scheduler
