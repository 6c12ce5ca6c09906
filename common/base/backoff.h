#pragma once

#include <algorithm>

#include "common/base/random.h"
#include "common/base/time.h"

namespace minion {

// Waits that double from `first` up to `longest`, each shortened at random by up to a half so
// that a cluster's agents do not retry in step.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : first_(first), longest_(longest), next_(first) {}

  Duration next(Random& random) {
    const Duration wait = std::min(next_, longest_);
    next_ = wait * 2;
    return wait - Duration(random.below(static_cast<std::uint64_t>(wait.count()) / 2 + 1));
  }

  void reset() { next_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration next_;
};

// When a pass over all of something, which every change calls for, may next begin. So it takes a
// small share of the time however fast the changes come, and a quick one is not held up.
inline TimePoint end_of_rest(TimePoint begun, TimePoint ended) {
  return ended + std::min<Duration>(10 * (ended - begun), 1s);
}

}  // namespace minion
