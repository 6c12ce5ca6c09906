#include "scheduler/core/activity.h"

namespace minion::scheduler {

void Activity::record_binding(TimePoint now, Duration latency) {
  latencies_.add(latency);
  const std::int64_t number = now.time_since_epoch() / kStep;
  Step& step = steps_[number];
  ++step.bound;
  step.total_latency += latency;
  step.longest_latency = std::max(step.longest_latency, latency);
  steps_.erase(steps_.begin(), steps_.upper_bound(number - kStepsKept));
}

std::deque<Activity::Step> Activity::history(TimePoint now) const {
  std::deque<Step> all;
  for (std::int64_t number = now.time_since_epoch() / kStep; std::ssize(all) < kStepsKept;
       --number) {
    const auto found = steps_.find(number);
    all.push_front(found != steps_.end() ? found->second : Step());
  }
  return all;
}

}  // namespace minion::scheduler
