#pragma once

#include <list>

#include "common/base/task.h"

namespace minion {

// A condition variable for coroutines. Unlike a Wakeup it takes any number of waiters, and forgets
// a notification that nobody was waiting for. It must outlive the coroutines that wait on it.
//
//   while (!ready) co_await condition.wait();
class Condition {
 public:
  Condition() = default;
  Condition(const Condition&) = delete;

  // Ends after the next notify_all().
  Task<> wait();

  // The waiters resume on a later turn of the loop, in the order in which they came.
  void notify_all();

 private:
  std::list<Wakeup> waiters_;
};

}  // namespace minion
