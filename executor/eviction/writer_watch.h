// Decides from the samples of one file system which pods are filling it and must go out of turn,
// and when an eviction in order may begin instead. No I/O.
//
// A writer's pace is uneven: the kernel lets it fill the page cache at once, and then slows or
// stalls it for seconds. So a pod that has been fast stays a suspect, and a file system must stand
// still for a good while before a pod that merely has much goes in a writer's place.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "executor/eviction/disk_policy.h"

namespace minion::executor::eviction {

class WriterWatch {
 public:
  // Takes each new look at the file system, and says whether it calls for a sample. One that stands
  // still does not, nor one that falls slowly above its threshold.
  bool observe(const Observation& seen);

  // The last sample, if the next can be compared with it.
  const std::optional<DiskSample>& baseline() const { return baseline_; }

  // Takes a sample and the pods that grew since the baseline. Returns those to kill. `seen` and
  // `now` are of the moment at which the sample was complete.
  std::set<kube::Uid> judge(DiskSample sample, const std::set<kube::Uid>& writers,
                            const Observation& seen, TimePoint now);

  bool allows_eviction_in_order(const Observation& seen, TimePoint now) const;

 private:
  bool has_moved(const Observation& seen) const;

  std::optional<DiskSample> baseline_;
  TimePoint judged_at_;
  std::map<kube::Uid, TimePoint> suspect_until_;
  int falls_without_culprit_ = 0;  // Telling ones, in a row, while the threshold was met.
};

}  // namespace minion::executor::eviction
