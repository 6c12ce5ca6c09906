// Keeps work that a pod can have repeated at will from taking up the executor.
#pragma once

#include <algorithm>
#include <ctime>

#include "common/base/time.h"

namespace minion::executor {

// Made when the work begins. It counts the whole process's CPU time, so waiting for a server costs
// nothing, and pods that work at once all rest for the sum.
class CpuThrottle {
 public:
  Duration rest(Duration least) const {
    const Duration cost = Duration(1us) * (std::clock() - began_);
    return std::max(least, std::min<Duration>(cost * 10, 1min));
  }

 private:
  static_assert(CLOCKS_PER_SEC == 1'000'000);
  std::clock_t began_ = std::clock();
};

}  // namespace minion::executor
