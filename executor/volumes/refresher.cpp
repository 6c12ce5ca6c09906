#include "executor/volumes/refresher.h"

#include "common/base/backoff.h"
#include "executor/pods/cpu_throttle.h"

namespace minion::executor {
namespace {

constexpr Duration kLeastBetweenRefreshes = 500ms;
// A try costs little while the API server is away, and a token may be overdue when it returns.
constexpr Duration kBetweenTriesOffline = 10s;

}  // namespace

VolumeRefresher::VolumeRefresher(const NodeContext& node, PodVolumes& volumes,
                                 std::function<PodContext()> context)
    : node_(node), volumes_(volumes), context_(std::move(context)), job_(node.loop, run()) {}

void VolumeRefresher::outdate() {
  outdated_ = true;
  wakeup_.notify();
}

Task<> VolumeRefresher::run() {
  Random random = node_.loop.make_random();
  Backoff backoff(2s, 1min);
  for (;;) {
    outdated_ = false;
    const PodContext context = context_();
    const CpuThrottle throttle(node_.loop);
    const auto refreshed = co_await volumes_.refresh(context);
    WallTime due = volumes_.next_renewal();
    if (refreshed) {
      backoff.reset();
    } else if (node_.api != nullptr && node_.api->client.connection().active()) {
      due = node_.loop.wall_time() + kBetweenTriesOffline;
    } else {
      node_.record_warning(*context.pod, "", "FailedMount", refreshed.error().message);
      due = node_.loop.wall_time() + backoff.next(random);
    }
    co_await sleep(node_.loop, throttle.delay(kLeastBetweenRefreshes));
    // It waits a minute at a time, since the wall clock may jump.
    while (!outdated_ && node_.loop.wall_time() < due) {
      const Duration step = std::min<Duration>(due - node_.loop.wall_time(), 1min);
      co_await wakeup_.wait_at_most(node_.loop, step);
    }
  }
}

}  // namespace minion::executor
