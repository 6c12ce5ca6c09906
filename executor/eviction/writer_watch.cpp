#include "executor/eviction/writer_watch.h"

#include <algorithm>

namespace minion::executor::eviction {
namespace {

// A pod is fast if it would fill the file system before an eviction in order had ended.
constexpr Duration kTimeToEvictInOrder = 30s;
constexpr Duration kTimeAsSuspect = 30s;
// A kubelet takes as long to notice a shortage.
constexpr Duration kLongestStall = 10s;
constexpr int kFallsToAcquit = 4;

bool fell_fast(const DiskSample& before, const DiskSample& after, Observation seen) {
  seen.fall =
      static_cast<double>(before.available - after.available) /
      std::chrono::duration<double>(std::max<Duration>(after.time - before.time, 1ms)).count();
  return seen.time_until(0) <= kTimeToEvictInOrder;
}

}  // namespace

bool WriterWatch::observe(const Observation& seen) {
  if (seen.threshold == 0) return false;
  const bool is_clear = seen.available > seen.threshold + telling_fall(seen);
  if (is_clear) falls_without_culprit_ = 0;
  // A writer is often fast only at first, long before the threshold is met.
  if (seen.met() || seen.time_until(0) <= kTimeToEvictInOrder) return has_moved(seen);
  if (is_clear) baseline_.reset();
  return false;
}

std::set<kube::Uid> WriterWatch::judge(DiskSample sample, const std::set<kube::Uid>& writers,
                                       const Observation& seen, TimePoint now) {
  std::erase_if(suspect_until_, [&](const auto& entry) { return entry.second <= now; });
  std::set<kube::Uid> culprits;
  if (baseline_ && baseline_->available - sample.available >= telling_fall(seen)) {
    const bool fast = fell_fast(*baseline_, sample, seen);
    const bool half_has_gone = seen.available <= seen.threshold / 2;
    for (const kube::Uid& pod : writers) {
      if (fast) suspect_until_[pod] = now + kTimeAsSuspect;
      if (!seen.met() || !(half_has_gone || suspect_until_.contains(pod))) continue;
      culprits.insert(pod);
      suspect_until_.erase(pod);
    }
    if (seen.met()) falls_without_culprit_ = culprits.empty() ? falls_without_culprit_ + 1 : 0;
  }
  baseline_ = std::move(sample);
  judged_at_ = now;
  return culprits;
}

bool WriterWatch::allows_eviction_in_order(const Observation& seen, TimePoint now) const {
  if (falls_without_culprit_ >= kFallsToAcquit || seen.available < telling_fall(seen)) {
    return true;
  }
  const bool has_suspects = std::any_of(suspect_until_.begin(), suspect_until_.end(),
                                        [&](const auto& entry) { return entry.second > now; });
  return !has_moved(seen) && !has_suspects && now > judged_at_ + kLongestStall;
}

// A move during a sample counts too, since that sample may have missed a part of a pod's growth.
bool WriterWatch::has_moved(const Observation& seen) const {
  return !baseline_ || std::abs(baseline_->available - seen.available) >= telling_fall(seen);
}

}  // namespace minion::executor::eviction
