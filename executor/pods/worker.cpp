#include "executor/pods/worker.h"

#include <algorithm>
#include <set>

#include "executor/inputs/pace.h"
#include "executor/lifecycle/status.h"
#include "executor/lifecycle/verdicts.h"
#include "executor/pods/admission.h"
#include "executor/pods/closing.h"

namespace minion::executor {
namespace {

constexpr int kMostPortRefusals = 3;
constexpr Duration kBetweenMeasurements = 10s;

bool may_lack_inputs(std::string_view container, std::string_view reason) {
  return container == kInfraName || reason == "CreateContainerConfigError";
}

}  // namespace

PodWorker::PodWorker(const PodSite& site, Assignment assignment, Callback on_progress)
    : site_(site),
      assignment_(std::move(assignment)),
      on_progress_(std::move(on_progress)),
      trouble_("managing pod " + assignment_.pod->meta.key()),
      volumes_(site.loop, site.runtime.instance(), site.runtime.socket(), assignment_.pod->meta.uid,
               site.api != nullptr ? &site.api->inputs : nullptr),
      journal_(site.runtime.instance().disk_dir() + "/" + assignment_.pod->meta.uid.str()),
      next_look_(site.loop) {
  // A mirror's status may be that of an earlier minion's run of the same manifest.
  if (!assignment_.is_static && assignment_.api_copy) status_ = assignment_.api_copy->status;
  if (assignment_.remembered) status_ = assignment_.pod->status;
  status_is_final_ = kube::is_terminal(status_.phase) && status_.containers.empty();
  if (site.api != nullptr) {
    record_.emplace(site.api->client, site.api->pod_writes, [this] { look_soon(); });
  }
  take_in_assignment();
}

void PodWorker::assign(Assignment assignment) {
  if (assignment == assignment_ || (halt_ && !assignment.stop)) return;
  const kube::Meta& before = assignment_.pod->meta;
  const kube::Meta& after = assignment.pod->meta;
  if (refresher_ && (before.labels != after.labels || before.annotations != after.annotations)) {
    refresher_->outdate();
  }
  assignment_ = std::move(assignment);
  take_in_assignment();
}

void PodWorker::take_in_assignment() {
  const kube::Pod& pod = *assignment_.pod;
  pod_ = journal_.without_resize(pod);
  if (!pod_) pod_ = assignment_.pod;
  setbacks_.forget_outdated(pod.spec);
  if (!assignment_.is_static && kube::is_terminal(pod.status.phase) &&
      !kube::is_terminal(status_.phase)) {
    status_ = pod.status;
  }
  if (const auto& stop = assignment_.stop) {
    if (!halt_) log::info("pod {} ({}): stopping: {}", pod.meta.key(), pod.meta.uid, stop->cause);
    halt_ = halt_for(assignment_, halt_, WallClock::now());
  } else if (!kube::is_terminal(status_.phase)) {
    find_refusals(pod);
  }
  keep_inputs();
  look_soon();
}

// A pod has a checkpoint, and holds its ConfigMaps and Secrets, for as long as it may have to run.
void PodWorker::keep_inputs() {
  if (site_.api == nullptr) return;
  const kube::Pod& pod = *assignment_.pod;
  const bool wanted = !assignment_.stop || assignment_.api_copy || assignment_.remembered;
  if (wanted && !kube::is_terminal(status_.phase)) {
    site_.api->checkpoints.begin(pod.meta.uid);
    if (!config_) {
      config_.emplace(site_.api->inputs.config(), pod.meta.uid, [this] { inputs_changed(); });
    }
    config_->cover(pod, site_.api->synced());
    return;
  }
  site_.api->checkpoints.end(pod.meta.uid);
  starting_.cancel();
  refresher_.reset();
  if (!config_) return;
  config_.reset();
  on_progress_();
}

void PodWorker::inputs_changed() {
  if (refresher_) refresher_->outdate();
  // What was missing may have come.
  for (const auto& [name, obstacle] : setbacks_.obstacles(WallClock::now())) {
    if (!may_lack_inputs(name, obstacle.reason)) continue;
    setbacks_.retry_now(name);
    look_soon();
  }
}

void PodWorker::find_refusals(const kube::Pod& pod) {
  std::string refusal = refusal_of(pod.spec, site_.options.allow_privileged);
  if (!refusal.empty() && refusal != refusal_) site_.warn(pod, "", "Unsupported", refusal);
  refusal_ = std::move(refusal);
  for (const auto& [name, why] : ephemeral_refusals_of(pod.spec, site_.options.allow_privileged)) {
    if (ephemeral_refusals_.emplace(name, why).second) site_.warn(pod, name, "Unsupported", why);
  }
}

void PodWorker::reject(const std::string& reason, const std::string& message) {
  site_.warn(*pod_, "", reason, message);
  status_ = {.phase = kube::Phase::kFailed,
             .reason = reason,
             .message = "Pod was rejected: " + message,
             .start_time = whole_seconds(WallClock::now()),
             .observed_generation = pod_->meta.generation};
  status_is_final_ = true;
  keep_inputs();
}

void PodWorker::look_soon() {
  next_look_.after(0s, [this] { look(); });
}

void PodWorker::look() {
  // What Docker last showed is no ground for acting, or for a status.
  if (site_.runtime.state() != Runtime::State::kReady || site_.runtime.in_doubt(pod_->meta.uid))
    return;
  const WallTime now = WallClock::now();
  const kube::PodStatus known = status_;
  std::vector<Container> containers = site_.runtime.containers(pod_->meta.uid);
  if (!last_words_.gather(pod_->spec, containers)) return;
  const PodFacts facts{.pod = *pod_,
                       .known = known,
                       .containers = std::move(containers),
                       .obstacles = setbacks_.obstacles(now),
                       .halt = eviction_ ? eviction_ : halt_,
                       .refusal = refusal_,
                       .host_ip = site_.host_ip,
                       .now = now,
                       .is_static = assignment_.is_static,
                       .agent_unreachable = assignment_.agent_unreachable,
                       .health = journal_.health(),
                       .termination_messages = last_words_.messages(),
                       .resize_refused = pod_ != assignment_.pod,
                       .most_ephemeral_running = ephemeral_allowance(),
                       .ephemeral_refusals = ephemeral_refusals_};
  if (!status_is_final_) adopt_status(describe_pod(facts));
  const Closing closing{assignment_, status_, facts.containers, files_removed_};
  const bool ended = closing.has_ended();
  status_is_final_ = status_is_final_ || ended;
  if (record_) record_->want(closing.wanted_in_api());

  Steps steps = next_steps(facts);
  const bool recorded = !assignment_.remembered && (!record_ || record_->up_to_date());
  const bool may_clear = closing.may_be_cleared(recorded);
  if (may_clear && assignment_.stop) {
    for (const Container& container : facts.containers) steps.remove.push_back(container.id);
  }
  carry_out(steps, facts);
  if (may_clear && !files_removed_ && !removing_files_.running()) {
    refresher_.reset();
    removing_files_ = Job(site_.loop, remove_files());
  }
  const PodProgress progress = closing.progress(recorded);
  if (std::exchange(progress_, progress) != progress) on_progress_();

  const WallTime never = WallTime::max();
  WallTime again =
      std::min(steps.look_again.value_or(never), setbacks_.next_change(now).value_or(never));
  // Nothing tells it when another pod's ephemeral container ends.
  if (facts.most_ephemeral_running == 0 && !pod_->spec.ephemeral_containers.empty() && !ended) {
    again = std::min(again, now + 1s);
  }
  if (again != never) next_look_.after(std::min<Duration>(again - now, 1min), [this] { look(); });
}

void PodWorker::adopt_status(kube::PodStatus status) {
  const kube::Pod& pod = *assignment_.pod;
  for (const kube::ContainerStatus& container : status.containers) {
    const kube::ContainerStatus* before = status_.find_container(container.name);
    if (before != nullptr && before->state.reason == container.state.reason) continue;
    if (container.state.reason == "CrashLoopBackOff") {
      site_.warn(pod, container.name, "BackOff",
                 fmt::format("Back-off restarting failed container {} in pod {}_{}({})",
                             container.name, pod.meta.name, pod.meta.ns, pod.meta.uid));
    } else if (container.state.reason == "ImagePullBackOff") {
      site_.note(pod, container.name, "BackOff",
                 fmt::format("Back-off pulling image \"{}\"", container.image));
    }
  }
  if (status.reason != status_.reason && status.reason == "DeadlineExceeded") {
    site_.note(pod, "", status.reason, status.message);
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
        container.id, site_, journal_, pod_, container, status_.pod_ip, [this] { look_soon(); });
    // A sidecar's preStop runs with the others', although its signal comes later.
    if (steps.ending) entry->second.begin_stop();
  }
  std::erase_if(monitors_, [&](const auto& entry) { return !running.contains(entry.first); });
  journal_.forget_all_but(facts.containers);
}

std::size_t PodWorker::ephemeral_allowance() const {
  if (!assignment_.default_limits) return SIZE_MAX;
  return debugging_ || site_.debugged_pod.expired() ? 1 : 0;
}

void PodWorker::carry_out(const Steps& steps, const PodFacts& facts) {
  // A pull may take any time, and an ending pod must not wait for it.
  const PodHistory history(facts);
  if (steps.ending) {
    starting_.cancel();
    measuring_.cancel();
  } else if (history.has_sandbox() && !refresher_) {
    refresher_.emplace(site_, volumes_, [this] { return context(); });
    measuring_ = Job(site_.loop, evict_when_overfull());
  }
  if (steps.start && !assignment_.held && !starting_.running()) {
    journal_.admit(pod_->spec);
    if (history.infra != nullptr && history.infra->state == Container::State::kExited &&
        history.infra->error.empty()) {
      site_.note(*pod_, "", "SandboxChanged",
                 "Pod sandbox changed, it will be killed and re-created.");
    }
    starting_ = Job(site_.loop, start(*steps.start));
  }
  const bool debugs = std::any_of(
      history.ephemeral.begin(), history.ephemeral.end(),
      [&](const History& one) { return one.running() || (!one.latest && starting_.running()); });
  if (!debugs) {
    debugging_.reset();
  } else if (site_.debugged_pod.expired()) {
    site_.debugged_pod = debugging_ = std::make_shared<const kube::Uid>(pod_->meta.uid);
  }
  monitor(steps, facts);
  for (const Steps::Stop& stop : steps.stop) {
    if (!stop.lost_sandbox) continue;
    Health health = journal_.health(stop.id);
    health.failed = Health::kSandbox;
    journal_.set_health(stop.id, health);
  }
  stopper_.pursue(*pod_, steps.stop, monitors_,
                  assignment_.stop ? assignment_.stop->shutdown_at : std::nullopt);
  for (const ContainerId& id : steps.remove) {
    if (!removing_.contains(id)) removing_[id] = Job(site_.loop, remove(id));
  }
}

PodContext PodWorker::context() const {
  return {pod_,           site_.host_ip, status_.pod_ip, assignment_.default_limits,
          site_.capacity, site_.disk};
}

Task<> PodWorker::start(Steps::Start step) {
  const Pace pace;
  auto started = co_await confirm_inputs();
  if (started) started = co_await starter_.start(context(), step, assignment_.ports);
  const std::vector<Container> now_there = site_.runtime.containers(step.identity.pod_uid);
  // A container that was made and failed to run has had its attempt, and its restart policy rules.
  const bool attempted = std::any_of(now_there.begin(), now_there.end(), [&](const auto& other) {
    return other.identity == step.identity && other.state == Container::State::kExited &&
           !other.identity.is_infra();
  });
  if (started || attempted) {
    setbacks_.clear(step.identity.name);
  } else {
    setbacks_.add(step.identity, started.error(), WallClock::now());
  }
  const bool nothing_ran = std::all_of(now_there.begin(), now_there.end(),
                                       [](const auto& each) { return each.identity.is_infra(); });
  if (!started && nothing_ran && !assignment_.stop &&
      is_chosen_port_taken(started.error(), pod_->spec, assignment_.ports) &&
      ++port_refusals_ >= kMostPortRefusals) {
    without_port_ = assignment_.task;
    on_progress_();
  }
  look_soon();
  if (started || !may_lack_inputs(step.identity.name, started.error().reason)) co_return;
  // Each change of its inputs cuts the back-off short, but no start begins while this one lasts.
  co_await sleep(site_.loop, pace.rest(0s));
  look_soon();
}

// Only a pod that has run here may make do with what the node last knew.
Task<Starter::Attempt<>> PodWorker::confirm_inputs() {
  if (!config_ || !site_.runtime.containers(pod_->meta.uid).empty()) co_return Starter::Attempt<>();
  const auto confirmed = co_await config_->confirm();
  if (confirmed) co_return Starter::Attempt<>();
  site_.warn(*pod_, "", "FailedCreatePodSandBox",
             "Failed to create pod sandbox: " + confirmed.error().message);
  co_return tl::unexpected(Setback{.message = confirmed.error().message});
}

Task<> PodWorker::remove(ContainerId id) {
  const auto removed = co_await site_.runtime.remove(id);
  if (!removed) co_await pause_after("remove a container", removed.error());
  if (removed) trouble_.clear();
  look_soon();
  removing_.erase(id);
}

Task<> PodWorker::evict_when_overfull() {
  Result<> fits;
  for (Duration wait = kBetweenMeasurements; fits;) {
    co_await sleep(site_.loop, wait);
    const TimePoint began = Clock::now();
    fits = co_await volumes_.check_usage(pod_);
    // Millions of files must not take up the executor's share of the CPU.
    wait = std::max<Duration>(kBetweenMeasurements, (Clock::now() - began) * 20);
  }
  site_.warn(*pod_, "", "Evicted", fits.error().message);
  eviction_ = Halt{WallClock::now() + 1s, "Evicted", fits.error().message};
  look_soon();
}

Task<> PodWorker::remove_files() {
  const auto removed = co_await volumes_.tear_down();
  if (!removed) co_await pause_after("remove the files", removed.error());
  files_removed_ = removed.has_value();
  look_soon();
  on_progress_();
}

Task<> PodWorker::pause_after(std::string action, Error failure) {
  trouble_.report(
      fmt::format("cannot {} of pod {}: {}", action, assignment_.pod->meta.key(), failure.message));
  return sleep(site_.loop, 1s);
}

}  // namespace minion::executor
