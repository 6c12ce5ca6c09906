// Logs a warning when a loop has not had a turn for 2 s, and again each time that doubles. The
// count may begin up to a second late.
//
// A thread of its own does the watching, so a loop that never returns is reported too. It counts
// only the time for which the loop's thread computes or is blocked. Time spent waiting for a CPU,
// or while the whole process is stopped, is no fault of the loop's.
#pragma once

#include <memory>

#include "common/base/loop.h"

namespace minion {

class StallDetector {
 public:
  // Call it on the loop's thread, just before the loop runs.
  explicit StallDetector(Loop& loop, Duration first_warning = 2s);
  ~StallDetector();

 private:
  struct Watchdog;

  void show_sign_of_life();

  std::shared_ptr<Watchdog> watchdog_;
  Timer timer_;
};

}  // namespace minion
