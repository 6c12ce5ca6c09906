#include "scheduler/core/tasks/failed_launch_tracker.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// The pods that ran on the agent wait for so long at most. A test usually takes a second or two.
constexpr Duration kLongestKeptEmpty = 30s;
constexpr Duration kLongestSuspicion = 10min;
constexpr Duration kBarAfterDeletion = 1h;
constexpr Duration kBetweenAnnotationWrites = 5s;

// The values that the kernel is most likely to refuse come first.
auto size_for_cgroup(const Context& context, const Pod& pod) {
  const auto [requests, limits] = task_sizes(pod.spec, context.settings().defaults);
  return std::tuple(limits.cpu, requests.cpu, limits.memory, requests.memory);
}

bool are_like_replicas(const Context& context, const Pod& one, const Pod& other) {
  return one.controller == other.controller && one.meta.ns == other.meta.ns &&
         size_for_cgroup(context, one) == size_for_cgroup(context, other);
}

}  // namespace

FailedLaunchTracker::FailedLaunchTracker(Context& context, RescanTimer& rescan, PodTable& pods,
                                         const TaskTable& tasks, AgentTable& agents,
                                         SchedulingQueue& queue, OfferPool& offers)
    : context_(context),
      rescan_(rescan),
      pods_(pods),
      tasks_(tasks),
      agents_(agents),
      queue_(queue),
      offers_(offers) {
  pods.add_observer(*this);
}

const FailedLaunch* FailedLaunchTracker::find(const kube::Uid& pod) const {
  const Entry* entry = find_in(entries_, pod);
  return entry != nullptr && entry->launch ? &*entry->launch : nullptr;
}

std::string FailedLaunchTracker::describe(const FailedLaunch& launch) const {
  const TrackedAgent* agent = agents_.find(launch.agent);
  const std::string& node = agent != nullptr ? agent->info().hostname : launch.agent.str();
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

Refusal FailedLaunchTracker::why_barred(const Pod& pod) const {
  if (barred_.contains(pod.meta.uid)) return describe(*find(pod.meta.uid));
  // A barred pod's replicas are barred too, since each of them would end another minion.
  if (pod.controller.empty() || pod.has_run()) return std::nullopt;
  const auto because_of = [](const Pod& other) {
    return fmt::format(
        "Mesos cannot apply the resources of pod {}, which has the same ones and the same "
        "controller; lower them",
        other.meta.name);
  };
  for (const kube::Uid& uid : barred_) {
    const Pod& other = *pods_.at(uid).pod();
    if (are_like_replicas(context_, other, pod)) return because_of(other);
  }
  for (const DeletedPod& deleted : deleted_pods_) {
    if (context_.now() < deleted.until && are_like_replicas(context_, *deleted.pod, pod)) {
      return because_of(*deleted.pod);
    }
  }
  return std::nullopt;
}

bool FailedLaunchTracker::is_next_suspect(const TrackedAgent& agent, const kube::Uid& pod) const {
  const FailedLaunch& launch = *find(pod);
  if (launch.agent != agent.id() || tasks_.totals_on(agent.id()).tasks > 0) return false;
  const auto size = size_for_cgroup(context_, *pods_.at(pod).pod());
  return std::ranges::none_of(launched_on(suspects_, agent.id()), [&](const kube::Uid& uid) {
    const Entry& other = entries_.at(uid);
    if (other.launch->from_annotation && !launch.from_annotation) return false;
    // Mesos drops a launch while the executor that has ended has an unacknowledged update.
    return other.held_acknowledgement || size_for_cgroup(context_, *pods_.at(uid).pod()) > size;
  });
}

bool FailedLaunchTracker::is_kept_empty(const TrackedAgent& agent) const {
  return context_.now() < agent.unverified_until || is_kept_for_suspect(agent);
}

bool FailedLaunchTracker::needs_start_task(const TrackedAgent& agent) const {
  return context_.now() < agent.unverified_until && !is_kept_for_suspect(agent) &&
         tasks_.totals_on(agent.id()).tasks == 0;
}

bool FailedLaunchTracker::is_kept_for_suspect(const TrackedAgent& agent) const {
  return std::ranges::any_of(launched_on(suspects_, agent.id()), [&](const kube::Uid& uid) {
    if (const TrackedTask* task = tasks_.find(pods_.at(uid).task())) {
      return task->agent() == agent.id() && task->stage == TrackedTask::Stage::kStaging;
    }
    const FailedLaunch& launch = *find(uid);
    if (launch.from_annotation && tasks_.totals_on(agent.id()).tasks > 0) return false;
    return context_.now() < launch.since + kLongestKeptEmpty;
  });
}

bool FailedLaunchTracker::crowds_out_earlier_pods(const TrackedAgent& agent,
                                                  const TrackedTask& task) const {
  if (!is_suspect(task.pod()) || !agent.has_limit_ceiling(context_.now())) return false;
  const LimitCeiling& ceiling = *agent.limit_ceiling;
  return !pods_.at(task.pod()).pod()->has_run() &&
         ceiling.proven + task.cpu_limit() > std::max(ceiling.most, task.cpu_limit());
}

bool FailedLaunchTracker::launch_failed(const mesos::TaskStatus& status) {
  TrackedPod* tracked = pods_.find(contract::pod_of_task(status.task).value_or(kube::Uid()));
  if (tracked == nullptr) return false;
  const kube::Uid& uid = tracked->uid();
  const FailedLaunch* earlier = find(uid);
  if (earlier != nullptr && earlier->barred) return false;
  // Mesos repeats an update after 10 s. The acknowledgement waits no longer for the annotation.
  if (earlier != nullptr && earlier->task == status.task) {
    Entry& entry = entries_.at(uid);
    entry.held_acknowledgement.reset();
    if (earlier->agent == status.agent) entry.launch->from_annotation = false;
    return false;
  }
  const bool was_alone = earlier != nullptr && earlier->agent == status.agent;
  set(uid, FailedLaunch{status.task, status.agent, printable(status.message, 1000), false,
                        context_.now()});
  if (was_alone) bar_suspects_of_its_size(*tracked->pod(), status.agent);
  tracked->end_backoff_by(context_.now() + 1s);
  if (status.uuid.empty()) return false;
  entries_.at(uid).held_acknowledgement = {status.task, status.agent, status.uuid};
  return true;
}

void FailedLaunchTracker::bar_suspects_of_its_size(const Pod& pod, const mesos::AgentId& agent) {
  for (const kube::Uid& uid : launched_on(suspects_, agent)) {
    if (size_for_cgroup(context_, *pods_.at(uid).pod()) != size_for_cgroup(context_, pod)) continue;
    FailedLaunch launch = *find(uid);
    launch.barred = true;
    set(uid, std::move(launch));
  }
  if (TrackedAgent* found = agents_.find(agent)) {
    found->unverified_until = context_.now() + kLongestKeptEmpty;
  }
}

void FailedLaunchTracker::task_started(TrackedAgent& agent, const TrackedTask& task) {
  agent.unverified_until = {};
  if (!is_suspect(task.pod())) return;
  if (find(task.pod())->agent != agent.id()) return set(task.pod(), std::nullopt);
  if (agent.limit_ceiling) {
    agent.limit_ceiling->most = std::max(agent.limit_ceiling->most, task.cpu_limit());
  }
  for (const kube::Uid& uid : launched_on(suspects_, agent.id())) set(uid, std::nullopt);
}

void FailedLaunchTracker::start_task_failed(TrackedAgent& agent) {
  agent.unverified_until = {};
  agent.limit_ceiling.reset();
  std::erase_if(deleted_pods_, [&](const DeletedPod& pod) { return pod.agent == agent.id(); });
  for (const kube::Uid& uid : launched_on(barred_, agent.id())) {
    // A pod that was barred long ago failed while the agent still worked, so it stays barred.
    if (context_.now() < find(uid)->since + kLongestSuspicion) set(uid, std::nullopt);
  }
}

void FailedLaunchTracker::review(const TrackedPod& tracked) {
  // Without an entry, any annotation is one that this scheduler did not write and does not believe.
  Entry* entry = find_in(entries_, tracked.uid());
  if (entry == nullptr) return;
  const Pod& pod = *tracked.pod();
  if (is_suspect(pod.meta.uid) && !tracked.has_task()) {
    if (pod.terminating() || pod.finished() || end_of_suspicion(pod) <= context_.now()) {
      set(pod.meta.uid, std::nullopt);
    } else {
      pods_.review_at(end_of_suspicion(pod), pod.meta.uid);
    }
  }
  write_annotation(pod, *entry);
}

// A bound pod is cleared early enough to get a task before --bound-pod-timeout fails it.
TimePoint FailedLaunchTracker::end_of_suspicion(const Pod& pod) const {
  const Duration longest =
      pod.bound() ? context_.settings().bound_pod_timeout / 2 : kLongestSuspicion;
  const FailedLaunch& launch = *find(pod.meta.uid);
  return launch.since +
         std::min(longest, launch.from_annotation ? kLongestKeptEmpty : kLongestSuspicion);
}

void FailedLaunchTracker::write_annotation(const Pod& pod, Entry& entry) {
  const std::string wanted = encode_failed_launch(entry.launch);
  if (pod.meta.annotation(kFailedLaunchAnnotation) == wanted) {
    if (auto held = std::exchange(entry.held_acknowledgement, std::nullopt)) context_.call(*held);
    return;
  }
  if (entry.annotate_at <= context_.now()) {
    entry.annotate_at = context_.now() + kBetweenAnnotationWrites;
    const Json annotations =
        Json::object({{kFailedLaunchAnnotation, wanted.empty() ? Json() : Json(wanted)}});
    const Json metadata = Json::object({{"uid", pod.meta.uid.str()}, {"annotations", annotations}});
    context_.act(action::Patch{pod.meta.uid,
                               {kube::pod_path(pod.meta), Json::object({{"metadata", metadata}})}});
  }
  pods_.review_at(entry.annotate_at, pod.meta.uid);
}

// The pod's owner clears it by removing the annotation or by resizing the pod.
void FailedLaunchTracker::pod_updated(TrackedPod& tracked, const Pod* before) {
  const Pod& pod = *tracked.pod();
  if (before == nullptr) {
    if (auto launch = decode_failed_launch(pod, context_.now()))
      set(pod.meta.uid, std::move(launch));
    return;
  }
  const FailedLaunch* launch = find(pod.meta.uid);
  if (launch == nullptr) return;
  const bool removed =
      !pod.meta.annotations.contains(kFailedLaunchAnnotation) &&
      before->meta.annotation(kFailedLaunchAnnotation) == encode_failed_launch(*launch);
  if (removed || size_for_cgroup(context_, *before) != size_for_cgroup(context_, pod)) {
    set(pod.meta.uid, std::nullopt);
  }
}

void FailedLaunchTracker::pod_deleted(TrackedPod& tracked) {
  const Pod& pod = *tracked.pod();
  const auto removed = entries_.extract(pod.meta.uid);
  if (!removed) return;
  const Entry& entry = removed.mapped();
  if (entry.held_acknowledgement) context_.call(*entry.held_acknowledgement);
  suspects_.erase(pod.meta.uid);
  if (barred_.erase(pod.meta.uid) == 0 || pod.controller.empty()) return;
  std::erase_if(deleted_pods_, [&](const DeletedPod& deleted) {
    return deleted.until <= context_.now() || are_like_replicas(context_, *deleted.pod, pod);
  });
  deleted_pods_.push_back({tracked.pod(), entry.launch->agent, context_.now() + kBarAfterDeletion});
}

void FailedLaunchTracker::set(const kube::Uid& pod, std::optional<FailedLaunch> launch) {
  suspects_.erase(pod);
  barred_.erase(pod);
  if (launch) (launch->barred ? barred_ : suspects_).insert(pod);
  Entry& entry = entries_[pod];
  entry.launch = std::move(launch);
  entry.annotate_at = context_.now();
  pods_.review_soon(pod);
  queue_.test_soon(pod);
  offers_.request_revive();
  rescan_.request();
}

std::vector<kube::Uid> FailedLaunchTracker::launched_on(const std::set<kube::Uid>& pods,
                                                        const mesos::AgentId& agent) const {
  std::vector<kube::Uid> found;
  std::ranges::copy_if(pods, std::back_inserter(found),
                       [&](const kube::Uid& uid) { return find(uid)->agent == agent; });
  return found;
}

}  // namespace minion::scheduler
