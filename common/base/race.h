#pragma once

#include "common/base/task.h"

namespace minion {

namespace detail {
inline Task<> notify_after(Task<> task, Wakeup& ended) {
  co_await task;
  ended.notify();
}
}  // namespace detail

// Runs both tasks until one ends, and cancels the other.
inline Task<> race(Loop& loop, Task<> first, Task<> second) {
  Wakeup ended;
  const Job one(loop, detail::notify_after(std::move(first), ended));
  const Job other(loop, detail::notify_after(std::move(second), ended));
  co_await ended.wait();
}

}  // namespace minion
