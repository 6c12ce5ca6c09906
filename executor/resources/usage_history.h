// The memory that a pod, or the minion, has used of late. No I/O.
#pragma once

#include <vector>

#include "common/base/time.h"
#include "common/base/units.h"

namespace minion::executor {

class UsageHistory {
 public:
  // Memory goes back to Mesos only when none of it has been needed for this long.
  static constexpr Duration kWindow = 5min;

  // `unknown_past` stands for the use before the first sample, which the peak includes for a while.
  UsageHistory(TimePoint now, Bytes unknown_past) : peaks_{{now, unknown_past}} {}

  void add(TimePoint now, Bytes use);

  Bytes latest() const { return latest_; }
  Bytes sustained() const { return std::min(latest_, previous_); }
  Bytes peak() const { return peaks_.front().use; }

 private:
  struct Sample {
    TimePoint time;
    Bytes use;
  };

  Bytes latest_;
  Bytes previous_;
  std::vector<Sample> peaks_;  // Those in the window that no later one has reached. Never empty.
};

}  // namespace minion::executor
