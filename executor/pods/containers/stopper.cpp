#include "executor/pods/containers/stopper.h"

#include <algorithm>

namespace minion::executor {
namespace {

// What a kubelet leaves a container whose preStop has used up the grace period.
constexpr Duration kGraceAfterHook = 2s;

}  // namespace

void ContainerStopper::carry_out(const kube::Pod& pod, const std::vector<Steps::Stop>& stops,
                                 std::optional<WallTime> shutdown_at) {
  std::erase_if(stopping_, [&](const auto& entry) {
    return std::none_of(stops.begin(), stops.end(),
                        [&](const Steps::Stop& stop) { return stop.id == entry.first; });
  });
  const WallTime now = node_.loop.wall_time();
  std::optional<WallTime> hooks_end;
  for (const Steps::Stop& stop : stops) {
    const auto [entry, is_new] = stopping_.try_emplace(stop.id, Stopping{now + stop.grace});
    Stopping& stopping = entry->second;
    stopping.deadline = std::min(stopping.deadline, now + stop.grace);
    if (stop.lost_sandbox) journal_.mark_failed(stop.id, ProbeResults::kSandbox);
    if (is_new) node_.record_event(pod, stop.name, "Killing", stop.message);

    WallTime kill_at = stopping.deadline;
    if (Prober* prober = probers_.find(stop.id)) {
      prober->begin_stop();
      if (prober->pre_stop_runs() && now < stopping.deadline) {
        hooks_end = std::min(hooks_end.value_or(stopping.deadline), stopping.deadline);
        continue;
      }
      if (prober->has_pre_stop()) kill_at = std::max(kill_at, now + kGraceAfterHook);
    }
    kill_at = std::min(kill_at, shutdown_at.value_or(kill_at));
    // Each new request sends the container another signal.
    if (stopping.job.running() && stopping.signalled_for < kill_at + 1s) continue;
    stopping.signalled_for = kill_at;
    stopping.job = Job(node_.loop, signal(stop.id, kill_at - now));
  }
  if (hooks_end) hook_deadline_.after(*hooks_end - now, sync_again_);
}

Task<> ContainerStopper::signal(ContainerId id, Duration grace) {
  const auto stopped = co_await node_.runtime.containers().stop(id, grace);
  if (stopped) {
    warning_.clear();
  } else {
    warning_.report(fmt::format("cannot stop container {}: {}", id, stopped.error().message));
    co_await sleep(node_.loop, 1s);
  }
  sync_again_();
}

}  // namespace minion::executor
