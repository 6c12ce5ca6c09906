// When to test every pod in the queue against the agents again.
//
// Only the classes that own the core's data hold this timer. Their mutators request a scan whenever
// a change may let a waiting pod fit, so the code that makes the change does not have to.
//
// Scanning must not starve placement. So each test of a pod against an agent delays the next scan
// by 10 microseconds, and two scans begin between 500 ms and 10 s apart.
#pragma once

#include <algorithm>

#include "scheduler/core/context.h"

namespace minion::scheduler {

class RescanTimer {
 public:
  explicit RescanTimer(const Context& context) : context_(context) {}

  void request() {
    const TimePoint earliest = last_scan_ + std::max(delay_, kShortestDelay);
    next_ = std::min(next_, std::max(context_.now(), earliest));
  }

  // TimePoint::max() if no scan has been requested.
  TimePoint next() const { return next_; }

  // Returns true if a scan is to begin now, which meets all requests so far.
  bool take_due() {
    const TimePoint now = context_.now();
    if (next_ > now) return false;
    // The tests made since the request may have lengthened the delay.
    next_ = last_scan_ + delay_;
    if (next_ > now) return false;
    next_ = TimePoint::max();
    last_scan_ = now;
    delay_ = 0s;
    return true;
  }

  void count_tests(std::int64_t tests) {
    delay_ = std::min(delay_ + tests * kDelayPerTest, kLongestDelay);
  }

 private:
  static constexpr Duration kShortestDelay = 500ms;
  static constexpr Duration kLongestDelay = 10s;
  static constexpr Duration kDelayPerTest = 10us;

  const Context& context_;
  TimePoint next_ = TimePoint::max();
  TimePoint last_scan_;
  Duration delay_ = 0s;
};

}  // namespace minion::scheduler
