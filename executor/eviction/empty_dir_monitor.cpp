#include "executor/eviction/empty_dir_monitor.h"

namespace minion::executor {
namespace {

constexpr Duration kBetweenMeasurements = 10s;

}  // namespace

Task<> EmptyDirMonitor::measure_until_over_limit(PodPointer pod) {
  Loop& loop = node_.loop;
  Result<> fits;
  for (Duration wait = kBetweenMeasurements; fits;) {
    co_await sleep(loop, wait);
    const TimePoint began = loop.now();
    fits = co_await volumes_.check_usage(pod);
    // Measuring takes at most a twentieth of the time, even if the pod has millions of files.
    wait = std::max<Duration>(kBetweenMeasurements, (loop.now() - began) * 20);
  }
  node_.record_warning(*pod, "", "Evicted", fits.error().message);
  eviction_ = StopRequest{loop.wall_time() + 1s, "Evicted", fits.error().message};
  on_eviction_();
}

}  // namespace minion::executor
