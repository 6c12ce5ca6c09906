#include "common/base/condition.h"

#include <deque>

#include <gmock/gmock.h>

namespace minion::test {
namespace {

class ConditionTest : public testing::Test {
 protected:
  void start_waiter(int name) {
    jobs_.emplace_back(loop_, wait_once(name));
    woken();
  }

  const std::vector<int>& woken() {
    for (int turn = 0; turn < 3; ++turn) {
      loop_.post([this] { loop_.stop(); });
      loop_.run();
    }
    return woken_;
  }

  Loop loop_;
  Condition condition_;
  std::vector<int> woken_;
  std::deque<Job> jobs_;

 private:
  Task<> wait_once(int name) {
    co_await condition_.wait();
    woken_.push_back(name);
  }
};

TEST_F(ConditionTest, WakesAllWaitersInOrder) {
  for (const int name : {1, 2, 3}) start_waiter(name);
  EXPECT_THAT(woken(), testing::IsEmpty());
  condition_.notify_all();
  condition_.notify_all();
  EXPECT_THAT(woken(), testing::ElementsAre(1, 2, 3));
}

TEST_F(ConditionTest, ForgetsANotificationThatNobodyWaitedFor) {
  condition_.notify_all();
  start_waiter(1);
  EXPECT_THAT(woken(), testing::IsEmpty());
}

TEST_F(ConditionTest, SkipsAWaiterThatIsCancelledBeforeOrAfterTheNotification) {
  for (const int name : {1, 2, 3}) start_waiter(name);
  jobs_[0].cancel();
  condition_.notify_all();
  jobs_[1].cancel();
  EXPECT_THAT(woken(), testing::ElementsAre(3));
}

}  // namespace
}  // namespace minion::test
