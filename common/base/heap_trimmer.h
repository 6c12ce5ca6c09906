// Gives freed memory back to the kernel at intervals.
//
// By itself glibc gives back only the end of the heap. So one block that outlives a burst of work,
// such as the start of many pods, would keep a process at its peak size for good.
#pragma once

#include "common/base/loop.h"

namespace minion {

class HeapTrimmer {
 public:
  explicit HeapTrimmer(Loop& loop, Duration period = 10s);

 private:
  void schedule();

  const Duration period_;
  Timer timer_;
};

}  // namespace minion
