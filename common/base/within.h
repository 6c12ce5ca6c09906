#pragma once

#include <optional>

#include "common/base/race.h"

namespace minion {

namespace detail {
template <class T>
Task<> store_and_notify(Task<T> task, std::optional<T>& result, Wakeup& done) {
  T value = co_await task;
  result.emplace(std::move(value));
  done.notify();
}
}  // namespace detail

// Gives the task's result, or cancels it after `longest` and gives nothing.
template <class T>
Task<std::optional<T>> within(Loop& loop, Duration longest, Task<T> task) {
  std::optional<T> result;
  Wakeup done;
  const Job job(loop, detail::store_and_notify(std::move(task), result, done));
  co_await done.wait_at_most(loop, longest);
  co_return result;
}

// Gives the task's result, or cancels it when `interruption` ends and gives nothing.
template <class T>
Task<std::optional<T>> unless(Loop& loop, Task<> interruption, Task<T> task) {
  std::optional<T> result;
  Wakeup done;
  const Job job(loop, detail::store_and_notify(std::move(task), result, done));
  const Job interrupting(loop, detail::notify_after(std::move(interruption), done));
  co_await done.wait();
  co_return result;
}

}  // namespace minion
