// Lets a command, which has nothing else to do, wait for a server's answer.
#pragma once

#include <utility>

#include "common/base/within.h"

namespace minion {

template <class T>
Result<T> wait_for(Loop& loop, Task<Result<T>> task, Duration timeout = 15s) {
  return run_until_done(loop, within(loop, timeout, std::move(task)))
      .value_or(fail("no answer came in {}", format_duration(timeout)));
}

}  // namespace minion
