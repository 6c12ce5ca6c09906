#include "executor/pods/volume_refresher.h"

#include "common/base/backoff.h"
#include "executor/inputs/pace.h"

namespace minion::executor {
namespace {

constexpr Duration kLeastRestAfterRefresh = 500ms;
// A try costs little while the API server is away, and a token may be overdue when it returns.
constexpr Duration kBetweenTriesOffline = 10s;

}  // namespace

VolumeRefresher::VolumeRefresher(const PodSite& site, PodVolumes& volumes,
                                 std::function<PodContext()> context)
    : site_(site), volumes_(volumes), context_(std::move(context)), job_(site.loop, run()) {}

void VolumeRefresher::outdate() {
  outdated_ = true;
  wakeup_.notify();
}

Task<> VolumeRefresher::run() {
  Random random = Random::from_entropy();
  Backoff backoff(2s, 1min);
  for (;;) {
    outdated_ = false;
    const PodContext context = context_();
    const Pace pace;
    const auto refreshed = co_await refresh(context);
    WallTime due = volumes_.next_renewal();
    if (refreshed) {
      backoff.reset();
    } else if (site_.api != nullptr && site_.api->client.connection().active()) {
      due = WallClock::now() + kBetweenTriesOffline;
    } else {
      site_.warn(*context.pod, "", "FailedMount", refreshed.error().message);
      due = WallClock::now() + backoff.next(random);
    }
    co_await sleep(site_.loop, pace.rest(kLeastRestAfterRefresh));
    // In steps, since the wall clock may jump.
    while (!outdated_ && WallClock::now() < due) {
      const Duration step = std::min<Duration>(due - WallClock::now(), 1min);
      co_await wakeup_.wait_at_most(site_.loop, step);
    }
  }
}

Task<Result<>> VolumeRefresher::refresh(PodContext context) {
  auto refreshed = co_await volumes_.refresh(context);
  if (site_.api == nullptr) co_return refreshed;
  // A pod that is taken over may lack the checkpoints of its claims, which a restart would need.
  for (const kube::Volume& volume : context.pod->spec.volumes) {
    const auto* claim = std::get_if<kube::ClaimVolume>(&volume.source);
    if (claim == nullptr) continue;
    std::ignore = co_await site_.api->inputs.find_claimed_volume(context.pod, claim->claim);
  }
  co_return refreshed;
}

}  // namespace minion::executor
