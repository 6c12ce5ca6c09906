// Lets a check, which has nothing else to do, wait for a server's answer.
#pragma once

#include <utility>

#include "common/base/within.h"

namespace minion::doctor {

template <class T>
Result<T> wait_for(Loop& loop, Task<Result<T>> task) {
  constexpr Duration kTimeout = 15s;
  return run_until_done(loop, within(loop, kTimeout, std::move(task)))
      .value_or(fail("no answer came in {}", format_duration(kTimeout)));
}

}  // namespace minion::doctor
