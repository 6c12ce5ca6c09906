#include "common/base/heap_trimmer.h"

#include <malloc.h>

namespace minion {

HeapTrimmer::HeapTrimmer(Loop& loop, Duration period) : period_(period), timer_(loop) {
  schedule();
}

void HeapTrimmer::schedule() {
  timer_.at_next(period_, [this] {
    malloc_trim(0);
    schedule();
  });
}

}  // namespace minion
