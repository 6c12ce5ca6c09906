#include "common/base/task.h"

#include <gtest/gtest.h>

namespace minion::test {
namespace {

Task<int> double_later(Loop& loop, int value) {
  co_await sleep(loop, 1ms);
  co_return value * 2;
}

Task<> hold_until_woken(Wakeup& wakeup, std::shared_ptr<int> wakeups) {
  for (;;) {
    co_await wakeup.wait();
    ++*wakeups;
  }
}

Task<> cancel_self(Loop& loop, Job& self, int& steps) {
  self.cancel();
  ++steps;
  co_await sleep(loop, 0s);
  ++steps;
}

void settle(Loop& loop) {
  run_until_done(loop, double_later(loop, 0));
}

}  // namespace

TEST(Task, GivesItsResult) {
  Loop loop;
  EXPECT_EQ(run_until_done(loop, double_later(loop, 21)), 42);
}

TEST(Task, ANotificationBeforeTheWaitIsKept) {
  Loop loop;
  Wakeup wakeup;
  const auto wakeups = std::make_shared<int>();
  wakeup.notify();
  wakeup.notify();
  const Job job(loop, hold_until_woken(wakeup, wakeups));
  settle(loop);
  EXPECT_EQ(*wakeups, 1);
}

TEST(Task, CancellingDestroysLocalsAndDropsAQueuedWakeup) {
  Loop loop;
  Wakeup wakeup;
  const auto wakeups = std::make_shared<int>();
  Job job(loop, hold_until_woken(wakeup, wakeups));
  settle(loop);
  wakeup.notify();
  job.cancel();
  EXPECT_EQ(wakeups.use_count(), 1);
  settle(loop);
  EXPECT_EQ(*wakeups, 0);
}

TEST(Task, AJobThatCancelsItselfRunsUntilItWaits) {
  Loop loop;
  Job job;
  int steps = 0;
  job = Job(loop, cancel_self(loop, job, steps));
  settle(loop);
  EXPECT_EQ(steps, 1);
}

TEST(Timer, IsCancelledEvenWhenItIsAlreadyDue) {
  Loop loop;
  Timer first(loop);
  Timer second(loop);
  bool fired = false;
  first.at(Clock::now() - 2s, [&] { second.cancel(); });
  second.at(Clock::now() - 1s, [&] { fired = true; });
  settle(loop);
  EXPECT_FALSE(fired);
}

}  // namespace minion::test
