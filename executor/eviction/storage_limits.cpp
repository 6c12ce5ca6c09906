#include "executor/eviction/storage_limits.h"

#include "executor/eviction/disk_policy.h"

namespace minion::executor::eviction {
namespace {

constexpr Duration kLeastBetweenMeasurements = 2s;
// The first is for a pod whose usage has changed. While it stays the same, the wait doubles.
constexpr Duration kUsualBetweenMeasurements = 10s;
constexpr Duration kMostBetweenMeasurements = 1min;
constexpr Duration kLongestMeasurement = 10min;

}  // namespace

void StorageLimits::sync() {
  const std::map<kube::Uid, PodPointer> pods = evictor_.evictable();
  std::erase_if(watches_, [&](const auto& entry) { return !pods.contains(entry.first); });
  for (const auto& [uid, pod] : pods) {
    if (watches_.contains(uid) || !has_storage_limits(pod->spec)) continue;
    Watch& watch = watches_[uid];
    watch.job = Job(evictor_.node().loop, measure_until_over_limit(pod, watch));
  }
}

void StorageLimits::note_growth(Bytes growth) {
  for (auto& [uid, watch] : watches_) {
    if (watch.headroom.count < 0) continue;
    watch.headroom -= growth;
    if (watch.headroom.count < 0) watch.used_up.notify();
  }
}

Task<> StorageLimits::measure_until_over_limit(PodPointer pod, Watch& watch) {
  Loop& loop = evictor_.node().loop;
  const std::vector<kube::Uid> only(1, pod->meta.uid);
  LimitVerdict verdict = check_storage_limits(pod->spec, {});
  watch.headroom = verdict.headroom;
  Duration rest = kLeastBetweenMeasurements;
  for (Duration wait = kUsualBetweenMeasurements; !verdict.breach;) {
    co_await sleep(loop, rest);
    co_await watch.used_up.wait_at_most(loop, std::max<Duration>(wait - rest, 0s));
    const TimePoint began = loop.now();
    DiskUsage usage =
        co_await survey_.measure(only, DiskSurvey::Purpose::kLimits, kLongestMeasurement);
    // Measuring takes at most a twentieth of the time, even if the pod has millions of files.
    rest = std::max<Duration>(kLeastBetweenMeasurements, (loop.now() - began) * 20);
    const Bytes before = verdict.total;
    verdict = check_storage_limits(pod->spec, usage[pod->meta.uid]);
    watch.headroom = verdict.headroom;
    wait = verdict.total == before ? std::min(wait * 2, kMostBetweenMeasurements)
                                   : kUsualBetweenMeasurements;
  }
  evictor_.evict(pod->meta.uid, *verdict.breach, Evictor::Cause::kOwnLimit);
}

}  // namespace minion::executor::eviction
