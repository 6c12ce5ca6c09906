#include "common/base/semaphore.h"

#include <deque>

#include <gmock/gmock.h>

namespace minion::test {
namespace {

using testing::ElementsAre;

class SemaphoreTest : public testing::Test {
 protected:
  // Starts a coroutine that holds a permit until its job is cancelled.
  void arrive(int name) { jobs_.emplace_back(loop_, hold(name)); }

  const std::vector<int>& admitted() {
    for (int turn = 0; turn < 3; ++turn) {
      loop_.post([this] { loop_.stop(); });
      loop_.run();
    }
    return admitted_;
  }

  Loop loop_;
  Semaphore semaphore_{2};
  std::vector<int> admitted_;
  std::deque<Job> jobs_;

 private:
  Task<> hold(int name) {
    const auto permit = co_await semaphore_.acquire();
    admitted_.push_back(name);
    Wakeup never;
    co_await never.wait();
  }
};

}  // namespace

TEST_F(SemaphoreTest, AdmitsInOrderOfArrival) {
  for (int name = 0; name < 4; ++name) arrive(name);
  EXPECT_THAT(admitted(), ElementsAre(0, 1));
  EXPECT_FALSE(semaphore_.try_acquire());
  jobs_[1].cancel();
  EXPECT_THAT(admitted(), ElementsAre(0, 1, 2));
  jobs_[0].cancel();
  EXPECT_THAT(admitted(), ElementsAre(0, 1, 2, 3));
}

TEST_F(SemaphoreTest, AWaiterThatLeavesAdmitsNobody) {
  for (int name = 0; name < 4; ++name) arrive(name);
  admitted();
  jobs_[2].cancel();
  EXPECT_THAT(admitted(), ElementsAre(0, 1));
  jobs_[0].cancel();
  EXPECT_THAT(admitted(), ElementsAre(0, 1, 3));
}

TEST_F(SemaphoreTest, APermitPassesOnIfItsWaiterIsCancelledBeforeItRuns) {
  for (int name = 0; name < 4; ++name) arrive(name);
  admitted();
  jobs_[0].cancel();
  jobs_[2].cancel();
  EXPECT_THAT(admitted(), ElementsAre(0, 1, 3));
}

TEST_F(SemaphoreTest, TryAcquireHoldsAPermitUntilItIsDestroyed) {
  auto first = semaphore_.try_acquire();
  const auto second = semaphore_.try_acquire();
  ASSERT_TRUE(first && second);
  arrive(0);
  EXPECT_THAT(admitted(), ElementsAre());
  first.reset();
  EXPECT_THAT(admitted(), ElementsAre(0));
}

}  // namespace minion::test
