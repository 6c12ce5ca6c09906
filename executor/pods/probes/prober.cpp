#include "executor/pods/probes/prober.h"

#include "executor/pods/config/environment.h"

namespace minion::executor {
namespace {

// A hook has no limit of its own. The end of its container, or of the grace period, ends it.
constexpr Duration kLongestHook = 24h * 365;

// A probe can fail every second for weeks. These are the limits that a kubelet puts on events.
constexpr int kFailureEventBurst = 25;
constexpr Duration kBetweenLaterFailureEvents = 5min;

// A probe's command sees only the variables whose values stand in the spec.
Result<kube::Action> with_variables(kube::Action action, const kube::Container& spec) {
  if (auto* exec = std::get_if<kube::ExecAction>(&action)) {
    StringMap variables;
    for (const kube::EnvVar& variable : spec.env) {
      const auto* text = std::get_if<std::string>(&variable.value);
      variables[variable.name] = text != nullptr ? *text : "";
    }
    auto command = expand_words(std::move(exec->command), variables);
    if (!command) return fail(command.error());
    exec->command = std::move(*command);
  }
  return action;
}

// As on a kubelet, a probe that fails is not timed.
void count_result(ProbeCount& count, HandlerResult::Kind kind, Duration taken) {
  if (kind == HandlerResult::Kind::kSuccess || kind == HandlerResult::Kind::kUnknown) {
    ++(kind == HandlerResult::Kind::kSuccess ? count.successful : count.unknown);
    count.add_duration(taken);
  } else {
    ++count.failed;
  }
}

}  // namespace

Prober::Prober(const NodeContext& node, Journal& journal, ProbeCounts& counts,
               std::shared_ptr<const kube::Pod> pod, const Container& container, std::string pod_ip,
               Callback on_change)
    : node_(node),
      journal_(journal),
      counts_(counts),
      pod_(std::move(pod)),
      target_{*pod_->spec.find_container(container.identity.name), container.id, std::move(pod_ip)},
      checks_(target_.spec.checks),
      started_(container.started),
      on_change_(std::move(on_change)) {
  if (journal_.probe_results(target_.id).failed.empty()) start_up_ = Job(node_.loop, start_up());
}

void Prober::begin_stop() {
  if (std::exchange(stopping_, true)) return;
  start_up_.cancel();
  liveness_.cancel();
  if (checks_.pre_stop && !journal_.probe_results(target_.id).pre_stopped) {
    pre_stop_ = Job(node_.loop, run_pre_stop());
  }
}

bool Prober::post_start_runs() const {
  return checks_.post_start && start_up_.running() &&
         !journal_.probe_results(target_.id).post_started;
}

Task<> Prober::start_up() {
  if (checks_.post_start && !journal_.probe_results(target_.id).post_started) {
    const bool succeeded = co_await run_hook(*checks_.post_start, "PostStart");
    if (!succeeded) co_return mark_failed(ProbeResults::kPostStart);
    set(&ProbeResults::post_started, true);
  }
  if (checks_.startup && !journal_.probe_results(target_.id).started_up) {
    co_await await_first_probe(*checks_.startup, checks_.startup->period);
    const std::optional<bool> undecided;
    const bool passed = co_await probe_until_changed(*checks_.startup, "Startup", undecided);
    if (!passed) co_return mark_failed(ProbeResults::kStartup);
    set(&ProbeResults::started_up, true);
  }
  if (checks_.liveness) liveness_ = Job(node_.loop, watch_liveness());
  if (checks_.readiness) readiness_ = Job(node_.loop, watch_readiness());
}

Task<> Prober::watch_liveness() {
  co_await await_first_probe(*checks_.liveness, checks_.liveness->period);
  co_await probe_until_changed(*checks_.liveness, "Liveness", true);
  mark_failed(ProbeResults::kLiveness);
}

Task<> Prober::watch_readiness() {
  co_await await_first_probe(*checks_.readiness, 1s);
  for (;;) {
    const bool was_ready = journal_.probe_results(target_.id).ready;
    const bool ready = co_await probe_until_changed(*checks_.readiness, "Readiness", was_ready);
    set(&ProbeResults::ready, ready);
    co_await sleep(node_.loop, checks_.readiness->period);
  }
}

Task<> Prober::run_pre_stop() {
  co_await run_hook(*checks_.pre_stop, "PreStop");
  set(&ProbeResults::pre_stopped, true);
}

Task<bool> Prober::run_hook(const kube::Action& hook, std::string_view name) {
  using Kind = HandlerResult::Kind;
  const HandlerResult result =
      co_await run_handler(node_, target_, hook, HandlerPurpose::kHook, kLongestHook);
  if (result.kind == Kind::kSuccess || result.kind == Kind::kBadStatus) co_return true;
  // The hook's output stays out of the event, since it may hold a secret.
  node_.record_warning(*pod_, target_.spec.name, fmt::format("Failed{}Hook", name),
                       fmt::format("{}Hook failed", name));
  co_return false;
}

// Waits until the probe's initial delay, or `at_least` if that is longer, has passed since the
// container started. A kubelet's first probe comes late enough for a server to begin listening,
// and manifests count on that.
Task<> Prober::await_first_probe(const kube::Probe& probe, Duration at_least) {
  const Duration delay = std::max<Duration>(probe.initial_delay, at_least);
  return sleep(node_.loop,
               std::clamp<Duration>(started_ + delay - node_.loop.wall_time(), 0s, delay));
}

// Runs the probe until enough results in a row differ from `current`, and returns the new result.
Task<bool> Prober::probe_until_changed(const kube::Probe& probe, std::string_view name,
                                       std::optional<bool> current) {
  const Result<kube::Action> action = with_variables(probe.action, target_.spec);
  std::int64_t successes = 0;
  std::int64_t failures = 0;
  for (;;) {
    const TimePoint begun = node_.loop.now();
    HandlerResult result{HandlerResult::Kind::kUnknown, action ? "" : action.error().message};
    if (action)
      result = co_await run_handler(node_, target_, *action, HandlerPurpose::kProbe, probe.timeout);
    count_result(counts_[{target_.spec.name, name}], result.kind, node_.loop.now() - begun);
    const bool unknown = result.kind == HandlerResult::Kind::kUnknown;
    if (result.kind == HandlerResult::Kind::kSuccess) {
      failures = 0;
      if (++successes >= probe.successes_needed && current != true) co_return true;
    } else {
      if (failure_events_ < kFailureEventBurst ||
          begun > last_failure_event_ + kBetweenLaterFailureEvents) {
        ++failure_events_;
        last_failure_event_ = begun;
        node_.record_warning(
            *pod_, target_.spec.name, "Unhealthy",
            fmt::format("{} probe {}: {}", name,
                        unknown ? "errored and resulted in unknown state" : "failed",
                        result.message));
      }
      if (!unknown) successes = 0;
      if (!unknown && ++failures >= probe.failures_needed && current != false) co_return false;
    }
    co_await sleep(node_.loop, std::max<Duration>(begun + probe.period - node_.loop.now(), 0s));
  }
}

void Prober::set(bool ProbeResults::*flag, bool value) {
  ProbeResults probe_results = journal_.probe_results(target_.id);
  probe_results.*flag = value;
  journal_.set_probe_results(target_.id, probe_results);
  on_change_();
}

void Prober::mark_failed(std::string_view check) {
  journal_.mark_failed(target_.id, check);
  on_change_();
}

}  // namespace minion::executor
