#include "executor/pods/pod_worker.h"

#include <algorithm>

#include "executor/pods/lifecycle/history.h"
#include "executor/pods/lifecycle/termination.h"

namespace minion::executor {

PodWorker::PodWorker(const NodeContext& node, VolumeManager& volume_manager, DesiredPod desired,
                     Callback on_progress)
    : node_(node),
      volume_manager_(volume_manager),
      desired_(std::move(desired)),
      on_progress_(std::move(on_progress)),
      next_sync_(node.loop),
      journal_(node.instance.journal_dir() + "/" + desired_.pod->meta.uid.str()),
      resizer_(node, desired_, journal_, syncing()),
      unsupported_(node),
      status_(node, desired_, syncing()),
      inputs_(node.api, desired_.pod->meta.uid, [this] { inputs_changed(); }),
      files_(node, volume_manager, desired_.pod->meta,
             {.context = [this] { return context(); },
              .removal_ended =
                  [this] {
                    sync_soon();
                    on_progress_();
                  }}),
      termination_messages_(node, files_.volumes(), syncing()),
      probers_(node, journal_, syncing()),
      starter_(node, desired_, files_.volumes(), inputs_,
               {.context = [this] { return context(); },
                .created = [this](const kube::Pod& from) { resizer_.container_created(from); },
                .changed = syncing(),
                .gave_up_on_port = on_progress_}),
      stopper_(node, journal_, probers_, syncing()),
      remover_(node, syncing()) {
  apply_desired();
}

void PodWorker::set_desired(DesiredPod desired) {
  if (desired == desired_ || (stop_request_ && !desired.stop)) return;
  const kube::Meta& before = desired_.pod->meta;
  const kube::Meta& after = desired.pod->meta;
  // Downward API volumes show these.
  if (before.labels != after.labels || before.annotations != after.annotations) files_.outdate();
  desired_ = std::move(desired);
  apply_desired();
}

void PodWorker::apply_desired() {
  const kube::Pod& pod = *desired_.pod;
  if (resizer_.allocate()) files_.outdate();
  starter_.backoff().forget_outdated(pod.spec);
  if (!desired_.is_static) status_.adopt_if_terminal(pod.status);
  if (const auto& stop = desired_.stop) {
    if (!stop_request_) {
      log::info("pod {} ({}): stopping: {}", pod.meta.key(), pod.meta.uid, stop->cause);
    }
    stop_request_ = stop_request_for(desired_, stop_request_, node_.loop.wall_time());
  } else if (!status_.is_terminal()) {
    unsupported_.check(pod);
  }
  hold_or_release_inputs();
  sync_soon();
}

// A pod has a checkpoint, and holds its ConfigMaps and Secrets, for as long as it may have to run.
void PodWorker::hold_or_release_inputs() {
  if (node_.api == nullptr) return;
  const bool has_source = !desired_.stop || desired_.api_copy || desired_.checkpointed;
  if (has_source && !status_.is_terminal()) return inputs_.hold(*desired_.pod);
  const bool held = inputs_.held();
  starter_.cancel();
  files_.stop_refreshing();
  inputs_.release();
  if (held) on_progress_();
}

void PodWorker::inputs_changed() {
  files_.outdate();
  if (starter_.backoff().retry_those_that_lack_inputs()) sync_soon();
}

void PodWorker::mounts_changed() {
  starter_.backoff().retry_those_that_lack_inputs();
  sync_soon();
}

void PodWorker::reject(const std::string& reason, const std::string& message) {
  status_.reject(*pod(), reason, message);
  hold_or_release_inputs();
}

void PodWorker::evict(StopRequest why) {
  eviction_ = std::move(why);
  sync_soon();
}

std::string PodWorker::start_problem() const {
  return unsupported_.of_pod().empty() ? starter_.backoff().summary() : unsupported_.of_pod();
}

void PodWorker::sync_soon() {
  next_sync_.after(0s, [this] { sync(); });
}

void PodWorker::sync() {
  // While the runtime is away, what it last showed is no ground for acting or for a status.
  const Runtime& runtime = node_.runtime;
  if (runtime.state() != Runtime::State::kReady || runtime.in_doubt(pod()->meta.uid)) return;
  const std::vector<Container>& containers = runtime.observed().of(pod()->meta.uid);
  if (!termination_messages_.gather(pod()->spec, containers)) return;

  const kube::PodStatus known = status();
  const PodFacts facts = gather_facts(known, containers);
  status_.update(facts);
  if (inputs_.held() && status_.is_terminal()) hold_or_release_inputs();
  const Termination termination{desired_, status(), facts.containers, files_.removed(),
                                volume_manager_.has_mounts(pod()->meta.uid)};
  if (termination.has_ended()) status_.make_final();
  status_.write(termination.wanted_in_api());

  Steps steps = next_steps(facts);
  const bool recorded = !desired_.checkpointed && status_.is_written();
  const bool may_clear = termination.may_be_cleared(recorded);
  const Removal removal = termination.files_to_remove(recorded);
  if (may_clear && (desired_.stop || status().reason == kEvicted)) {
    remover_.set_keeps_logs(status().reason != kEvicted);
    for (const Container& container : facts.containers) steps.remove.push_back(container.id);
  }
  carry_out(steps, facts);
  // A container's log may still be written to until the container is gone.
  if (may_clear) files_.remove(containers.empty() ? removal : std::min(removal, Removal::kVolumes));

  const PodProgress progress = termination.progress(recorded);
  if (std::exchange(progress_, progress) != progress) on_progress_();
  schedule_next_sync(steps, facts.now);
}

PodFacts PodWorker::gather_facts(const kube::PodStatus& known,
                                 std::vector<Container> containers) const {
  const WallTime now = node_.loop.wall_time();
  for (Container& each : containers) {
    if (each.needs_link) each.ip = node_.network.address_of(each.id);
  }
  return {.pod = *pod(),
          .known = known,
          .containers = std::move(containers),
          .failed_starts = starter_.backoff().failed_starts(now),
          .stop_request = eviction_ ? eviction_ : stop_request_,
          .refusal = unsupported_.of_pod(),
          .host_ip = node_.host_ip,
          .now = now,
          .runtime_name = node_.runtime.name(),
          .is_static = desired_.is_static,
          .agent_unreachable = desired_.agent_unreachable,
          .probe_results = journal_.probe_results(),
          .termination_messages = termination_messages_.messages(),
          .defaults = desired_.defaults,
          .resize = resizer_.state(),
          .ephemeral_refusals = unsupported_.of_ephemeral_containers(),
          .has_recursive_read_only = node_.machine.has_recursive_read_only};
}

void PodWorker::carry_out(const Steps& steps, const PodFacts& facts) {
  const PodHistory history(facts);
  if (!steps.ending && history.has_sandbox()) files_.maintain();
  if (resizer_.carry_out(steps, history.has_sandbox())) on_progress_();
  if (steps.ending || !resizer_.holds_up_starts()) starter_.carry_out(steps, history);
  probers_.update(pod(), facts.containers, status().pod_ip);
  // A sidecar's preStop hook runs with the others', although its signal comes later.
  if (steps.ending) probers_.begin_stop();
  stopper_.carry_out(*pod(), steps.stop, desired_.stop ? desired_.stop->shutdown_at : std::nullopt);
  // To remove a container that is just starting would kill it without its grace period.
  if (!starter_.awaits_runtime()) remover_.carry_out(steps.remove, facts.containers);
}

// The wait is a minute at most, since the wall clock may jump.
void PodWorker::schedule_next_sync(const Steps& steps, WallTime now) {
  const WallTime never = WallTime::max();
  const WallTime due = std::min(steps.sync_again.value_or(never),
                                starter_.backoff().next_change(now).value_or(never));
  if (due != never) next_sync_.after(std::min<Duration>(due - now, 1min), [this] { sync(); });
}

PodContext PodWorker::context() const {
  return {.pod = pod(),
          .host_ip = node_.host_ip,
          .pod_ip = status().pod_ip,
          .defaults = desired_.defaults,
          .node_capacity = node_.machine.capacity,
          .node_disk = node_.machine.disk,
          .has_recursive_read_only = node_.machine.has_recursive_read_only};
}

}  // namespace minion::executor
