// Keeps work that a pod can cause again and again from taking up the executor's CPU.
#pragma once

#include <algorithm>

#include "common/base/loop.h"

namespace minion::executor {

// Make one when the work begins. It counts the CPU time of the whole process, so waiting for a
// server costs nothing, and each of several pods that work at once is charged for all of them.
class CpuThrottle {
 public:
  explicit CpuThrottle(const Loop& loop) : loop_(loop), began_(loop.cpu_time()) {}

  // How long to wait before doing the work again: ten times what it has cost, up to a minute.
  Duration delay(Duration least) const {
    return std::max(least, std::min<Duration>((loop_.cpu_time() - began_) * 10, 1min));
  }

 private:
  const Loop& loop_;
  Duration began_;
};

}  // namespace minion::executor
