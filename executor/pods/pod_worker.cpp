#include "executor/pods/pod_worker.h"

#include <algorithm>
#include <set>

#include "executor/pods/admission.h"
#include "executor/pods/cpu_throttle.h"
#include "executor/pods/lifecycle/restart_policy.h"
#include "executor/pods/lifecycle/status.h"
#include "executor/pods/lifecycle/termination.h"

namespace minion::executor {
namespace {

constexpr int kMostPortRefusals = 3;
constexpr Duration kBetweenMeasurements = 10s;

bool may_lack_inputs(std::string_view container, std::string_view reason) {
  return container == kSandboxName || reason == "CreateContainerConfigError";
}

}  // namespace

PodWorker::PodWorker(const NodeContext& node, DesiredPod desired, Callback on_progress)
    : node_(node),
      desired_(std::move(desired)),
      on_progress_(std::move(on_progress)),
      trouble_("managing pod " + desired_.pod->meta.key()),
      volumes_(node.loop, node.runtime.instance(), node.runtime.socket(), desired_.pod->meta.uid,
               node.api != nullptr ? &node.api->inputs : nullptr),
      journal_(node.runtime.instance().disk_dir() + "/" + desired_.pod->meta.uid.str()),
      next_sync_(node.loop) {
  // A mirror's status may be that of an earlier minion's run of the same manifest.
  if (!desired_.is_static && desired_.api_copy) status_ = desired_.api_copy->status;
  if (desired_.checkpointed) status_ = desired_.pod->status;
  status_is_final_ = kube::is_terminal(status_.phase) && status_.containers.empty();
  if (node.api != nullptr) {
    record_.emplace(node.api->client, node.api->pod_writes, [this] { sync_soon(); });
  }
  take_in_assignment();
}

void PodWorker::assign(DesiredPod desired) {
  if (desired == desired_ || (stop_request_ && !desired.stop)) return;
  const kube::Meta& before = desired_.pod->meta;
  const kube::Meta& after = desired.pod->meta;
  if (refresher_ && (before.labels != after.labels || before.annotations != after.annotations)) {
    refresher_->outdate();
  }
  desired_ = std::move(desired);
  take_in_assignment();
}

void PodWorker::take_in_assignment() {
  const kube::Pod& pod = *desired_.pod;
  pod_ = journal_.without_resize(pod);
  if (!pod_) pod_ = desired_.pod;
  setbacks_.forget_outdated(pod.spec);
  if (!desired_.is_static && kube::is_terminal(pod.status.phase) &&
      !kube::is_terminal(status_.phase)) {
    status_ = pod.status;
  }
  if (const auto& stop = desired_.stop) {
    if (!stop_request_)
      log::info("pod {} ({}): stopping: {}", pod.meta.key(), pod.meta.uid, stop->cause);
    stop_request_ = stop_request_for(desired_, stop_request_, node_.loop.wall_time());
  } else if (!kube::is_terminal(status_.phase)) {
    find_refusals(pod);
  }
  keep_inputs();
  sync_soon();
}

// A pod has a checkpoint, and holds its ConfigMaps and Secrets, for as long as it may have to run.
void PodWorker::keep_inputs() {
  if (node_.api == nullptr) return;
  const kube::Pod& pod = *desired_.pod;
  const bool wanted = !desired_.stop || desired_.api_copy || desired_.checkpointed;
  if (wanted && !kube::is_terminal(status_.phase)) {
    node_.api->checkpoints.begin(pod.meta.uid);
    if (!config_) {
      config_.emplace(node_.api->inputs.config(), pod.meta.uid, [this] { inputs_changed(); });
    }
    config_->cover(pod, node_.api->synced());
    return;
  }
  node_.api->checkpoints.end(pod.meta.uid);
  starting_.cancel();
  refresher_.reset();
  if (!config_) return;
  config_.reset();
  on_progress_();
}

void PodWorker::inputs_changed() {
  if (refresher_) refresher_->outdate();
  // What was missing may have come.
  for (const auto& [name, failed_start] : setbacks_.failed_starts(node_.loop.wall_time())) {
    if (!may_lack_inputs(name, failed_start.reason)) continue;
    setbacks_.retry_now(name);
    sync_soon();
  }
}

void PodWorker::find_refusals(const kube::Pod& pod) {
  std::string refusal = refusal_of(pod.spec, node_.options.allow_privileged);
  if (!refusal.empty() && refusal != refusal_)
    node_.record_warning(pod, "", "Unsupported", refusal);
  refusal_ = std::move(refusal);
  for (const auto& [name, why] : ephemeral_refusals_of(pod.spec, node_.options.allow_privileged)) {
    if (ephemeral_refusals_.emplace(name, why).second)
      node_.record_warning(pod, name, "Unsupported", why);
  }
}

void PodWorker::reject(const std::string& reason, const std::string& message) {
  node_.record_warning(*pod_, "", reason, message);
  status_ = {.phase = kube::Phase::kFailed,
             .reason = reason,
             .message = "Pod was rejected: " + message,
             .start_time = whole_seconds(node_.loop.wall_time()),
             .observed_generation = pod_->meta.generation};
  status_is_final_ = true;
  keep_inputs();
}

void PodWorker::sync_soon() {
  next_sync_.after(0s, [this] { sync(); });
}

void PodWorker::sync() {
  // What Docker last showed is no ground for acting, or for a status.
  if (node_.runtime.state() != Runtime::State::kReady || node_.runtime.in_doubt(pod_->meta.uid))
    return;
  const WallTime now = node_.loop.wall_time();
  const kube::PodStatus known = status_;
  std::vector<Container> containers = node_.runtime.containers(pod_->meta.uid);
  if (!last_words_.gather(pod_->spec, containers)) return;
  const PodFacts facts{.pod = *pod_,
                       .known = known,
                       .containers = std::move(containers),
                       .failed_starts = setbacks_.failed_starts(now),
                       .stop_request = eviction_ ? eviction_ : stop_request_,
                       .refusal = refusal_,
                       .host_ip = node_.host_ip,
                       .now = now,
                       .is_static = desired_.is_static,
                       .agent_unreachable = desired_.agent_unreachable,
                       .probe_results = journal_.probe_results(),
                       .termination_messages = last_words_.messages(),
                       .resize_refused = pod_ != desired_.pod,
                       .most_ephemeral_running = ephemeral_allowance(),
                       .ephemeral_refusals = ephemeral_refusals_};
  if (!status_is_final_) adopt_status(describe_pod(facts));
  const Termination termination{desired_, status_, facts.containers, files_removed_};
  const bool ended = termination.has_ended();
  status_is_final_ = status_is_final_ || ended;
  if (record_) record_->want(termination.wanted_in_api());

  Steps steps = next_steps(facts);
  const bool recorded = !desired_.checkpointed && (!record_ || record_->up_to_date());
  const bool may_clear = termination.may_be_cleared(recorded);
  if (may_clear && desired_.stop) {
    for (const Container& container : facts.containers) steps.remove.push_back(container.id);
  }
  carry_out(steps, facts);
  if (may_clear && !files_removed_ && !removing_files_.running()) {
    refresher_.reset();
    removing_files_ = Job(node_.loop, remove_files());
  }
  const PodProgress progress = termination.progress(recorded);
  if (std::exchange(progress_, progress) != progress) on_progress_();

  const WallTime never = WallTime::max();
  WallTime again =
      std::min(steps.sync_again.value_or(never), setbacks_.next_change(now).value_or(never));
  // Nothing tells it when another pod's ephemeral container ends.
  if (facts.most_ephemeral_running == 0 && !pod_->spec.ephemeral_containers.empty() && !ended) {
    again = std::min(again, now + 1s);
  }
  if (again != never) next_sync_.after(std::min<Duration>(again - now, 1min), [this] { sync(); });
}

void PodWorker::adopt_status(kube::PodStatus status) {
  const kube::Pod& pod = *desired_.pod;
  for (const kube::ContainerStatus& container : status.containers) {
    const kube::ContainerStatus* before = status_.find_container(container.name);
    if (before != nullptr && before->state.reason == container.state.reason) continue;
    if (container.state.reason == "CrashLoopBackOff") {
      node_.record_warning(pod, container.name, "BackOff",
                           fmt::format("Back-off restarting failed container {} in pod {}_{}({})",
                                       container.name, pod.meta.name, pod.meta.ns, pod.meta.uid));
    } else if (container.state.reason == "ImagePullBackOff") {
      node_.record_event(pod, container.name, "BackOff",
                         fmt::format("Back-off pulling image \"{}\"", container.image));
    }
  }
  if (status.reason != status_.reason && status.reason == "DeadlineExceeded") {
    node_.record_event(pod, "", status.reason, status.message);
  }
  if (status.phase != status_.phase && !pod.spec.containers.empty()) {
    log::info("pod {} ({}): {}", pod.meta.key(), pod.meta.uid, to_string(status.phase));
  }
  status_ = std::move(status);
  if (config_ && kube::is_terminal(status_.phase)) keep_inputs();
}

void PodWorker::monitor(const Steps& steps, const PodFacts& facts) {
  std::set<ContainerId> running;
  for (const Container& container : facts.containers) {
    const kube::Container* spec = pod_->spec.find_container(container.identity.name);
    if (container.state != Container::State::kRunning || spec == nullptr || !spec->checks.any()) {
      continue;
    }
    running.insert(container.id);
    const auto [entry, is_new] = monitors_.try_emplace(
        container.id, node_, journal_, pod_, container, status_.pod_ip, [this] { sync_soon(); });
    // A sidecar's preStop runs with the others', although its signal comes later.
    if (steps.ending) entry->second.begin_stop();
  }
  std::erase_if(monitors_, [&](const auto& entry) { return !running.contains(entry.first); });
  journal_.forget_all_but(facts.containers);
}

std::size_t PodWorker::ephemeral_allowance() const {
  if (!desired_.default_limits) return SIZE_MAX;
  return debugging_ || node_.debugged_pod.expired() ? 1 : 0;
}

void PodWorker::carry_out(const Steps& steps, const PodFacts& facts) {
  // A pull may take any time, and an ending pod must not wait for it.
  const PodHistory history(facts);
  if (steps.ending) {
    starting_.cancel();
    measuring_.cancel();
  } else if (history.has_sandbox() && !refresher_) {
    refresher_.emplace(node_, volumes_, [this] { return context(); });
    measuring_ = Job(node_.loop, evict_when_overfull());
  }
  if (steps.start && !desired_.held && !starting_.running()) {
    journal_.admit(pod_->spec);
    if (history.sandbox != nullptr && history.sandbox->state == Container::State::kExited &&
        history.sandbox->error.empty()) {
      node_.record_event(*pod_, "", "SandboxChanged",
                         "Pod sandbox changed, it will be killed and re-created.");
    }
    starting_ = Job(node_.loop, start(*steps.start));
  }
  const bool debugs = std::any_of(history.ephemeral.begin(), history.ephemeral.end(),
                                  [&](const ContainerHistory& one) {
                                    return one.running() || (!one.latest && starting_.running());
                                  });
  if (!debugs) {
    debugging_.reset();
  } else if (node_.debugged_pod.expired()) {
    node_.debugged_pod = debugging_ = std::make_shared<const kube::Uid>(pod_->meta.uid);
  }
  monitor(steps, facts);
  for (const Steps::Stop& stop : steps.stop) {
    if (!stop.lost_sandbox) continue;
    ProbeResults probe_results = journal_.probe_results(stop.id);
    probe_results.failed = ProbeResults::kSandbox;
    journal_.set_probe_results(stop.id, probe_results);
  }
  stopper_.pursue(*pod_, steps.stop, monitors_,
                  desired_.stop ? desired_.stop->shutdown_at : std::nullopt);
  for (const ContainerId& id : steps.remove) {
    if (!removing_.contains(id)) removing_[id] = Job(node_.loop, remove(id));
  }
}

PodContext PodWorker::context() const {
  return {pod_, node_.host_ip, status_.pod_ip, desired_.default_limits, node_.capacity, node_.disk};
}

Task<> PodWorker::start(Steps::Start step) {
  const CpuThrottle throttle(node_.loop);
  auto started = co_await confirm_inputs();
  if (started) started = co_await starter_.start(context(), step, desired_.ports);
  const std::vector<Container> now_there = node_.runtime.containers(step.identity.pod_uid);
  // A container that was made and failed to run has had its attempt, and its restart policy rules.
  const bool attempted = std::any_of(now_there.begin(), now_there.end(), [&](const auto& other) {
    return other.identity == step.identity && other.state == Container::State::kExited &&
           !other.identity.is_sandbox();
  });
  if (started || attempted) {
    setbacks_.clear(step.identity.name);
  } else {
    setbacks_.add(step.identity, started.error(), node_.loop.wall_time());
  }
  const bool nothing_ran = std::all_of(now_there.begin(), now_there.end(),
                                       [](const auto& each) { return each.identity.is_sandbox(); });
  if (!started && nothing_ran && !desired_.stop &&
      is_chosen_port_taken(started.error(), pod_->spec, desired_.ports) &&
      ++port_refusals_ >= kMostPortRefusals) {
    without_port_ = desired_.task;
    on_progress_();
  }
  sync_soon();
  if (started || !may_lack_inputs(step.identity.name, started.error().reason)) co_return;
  // Each change of its inputs cuts the back-off short, but no start begins while this one lasts.
  co_await sleep(node_.loop, throttle.delay(0s));
  sync_soon();
}

// Only a pod that has run here may make do with what the node last knew.
Task<ContainerStarter::Attempt<>> PodWorker::confirm_inputs() {
  if (!config_ || !node_.runtime.containers(pod_->meta.uid).empty())
    co_return ContainerStarter::Attempt<>();
  const auto confirmed = co_await config_->confirm();
  if (confirmed) co_return ContainerStarter::Attempt<>();
  node_.record_warning(*pod_, "", "FailedCreatePodSandBox",
                       "Failed to create pod sandbox: " + confirmed.error().message);
  co_return tl::unexpected(StartError{.message = confirmed.error().message});
}

Task<> PodWorker::remove(ContainerId id) {
  const auto removed = co_await node_.runtime.remove(id);
  if (!removed) co_await pause_after("remove a container", removed.error());
  if (removed) trouble_.clear();
  sync_soon();
  removing_.erase(id);
}

Task<> PodWorker::evict_when_overfull() {
  Result<> fits;
  for (Duration wait = kBetweenMeasurements; fits;) {
    co_await sleep(node_.loop, wait);
    const TimePoint began = node_.loop.now();
    fits = co_await volumes_.check_usage(pod_);
    // Millions of files must not take up the executor's share of the CPU.
    wait = std::max<Duration>(kBetweenMeasurements, (node_.loop.now() - began) * 20);
  }
  node_.record_warning(*pod_, "", "Evicted", fits.error().message);
  eviction_ = StopRequest{node_.loop.wall_time() + 1s, "Evicted", fits.error().message};
  sync_soon();
}

Task<> PodWorker::remove_files() {
  const auto removed = co_await volumes_.tear_down();
  if (!removed) co_await pause_after("remove the files", removed.error());
  files_removed_ = removed.has_value();
  sync_soon();
  on_progress_();
}

Task<> PodWorker::pause_after(std::string action, Error failure) {
  trouble_.report(
      fmt::format("cannot {} of pod {}: {}", action, desired_.pod->meta.key(), failure.message));
  return sleep(node_.loop, 1s);
}

}  // namespace minion::executor
