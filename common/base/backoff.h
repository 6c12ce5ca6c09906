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

// When the next pass over a whole collection may begin: after ten times as long as the last one
// took, or 1 s if that is less. So passes take a small share of the time however often changes call
// for one, and a quick pass is hardly delayed.
inline TimePoint next_pass_time(TimePoint begun, TimePoint ended) {
  return ended + std::min<Duration>(10 * (ended - begun), 1s);
}

}  // namespace minion
