#pragma once

#include <functional>

#include "common/base/task.h"

namespace minion {

// Runs slow, blocking work on a thread of its own, so that the loop goes on. Cancelling the task
// does not stop the work, which must therefore own all that it touches.
inline Task<Result<>> in_background(Loop& loop, std::function<Result<>()> work) {
  return loop.run_on_thread(std::move(work));
}

// The same, for work that has a value.
template <class T>
Task<Result<T>> compute_in_background(Loop& loop, std::function<Result<T>()> work) {
  const auto value = std::make_shared<std::optional<T>>();
  auto working = in_background(loop, [value, work = std::move(work)] {
    return work().map([&](T made) { value->emplace(std::move(made)); });
  });
  const auto done = co_await working;
  if (!done) co_return fail(done.error());
  co_return std::move(**value);
}

}  // namespace minion
