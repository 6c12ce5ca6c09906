// Lets a check, which has nothing else to do, wait for a server's answer.
#pragma once

#include <utility>

#include "common/base/task.h"

namespace minion::doctor {

template <class T>
Task<> store_and_stop(Loop& loop, Task<Result<T>> task, Result<T>& outcome) {
  outcome = co_await task;
  loop.stop();
}

template <class T>
Result<T> wait_for(Loop& loop, Task<Result<T>> task) {
  constexpr Duration kPatience = 15s;
  Result<T> outcome = fail("no answer came in {}", format_duration(kPatience));
  Timer deadline(loop);
  deadline.after(kPatience, [&] { loop.stop(); });
  const Job job(loop, store_and_stop(loop, std::move(task), outcome));
  loop.run();
  return outcome;
}

}  // namespace minion::doctor
