// What the scheduler has done since it began to lead. No decision depends on it.
#pragma once

#include <deque>

#include "common/base/metrics.h"

namespace minion::scheduler {

class Activity {
 public:
  static constexpr auto kStep = 10s;
  static constexpr std::int64_t kStepsKept = 180;

  struct Step {
    std::int64_t bound = 0;
    Duration total_latency = 0s;
    Duration longest_latency = 0s;
  };

  // The latency is from the pod's entering the queue until its binding.
  void record_binding(TimePoint now, Duration latency);

  // Returns exactly kStepsKept steps. The last is the one that `now` falls in.
  std::deque<Step> history(TimePoint now) const;
  const DurationHistogram& latencies() const { return latencies_; }

  std::int64_t subscriptions = 0;
  std::int64_t offers = 0;
  std::int64_t launches = 0;
  std::int64_t failed_launches = 0;
  std::int64_t extensions = 0;

 private:
  DurationHistogram latencies_;
  std::map<std::int64_t, Step> steps_;  // By the time divided by kStep.
};

}  // namespace minion::scheduler
