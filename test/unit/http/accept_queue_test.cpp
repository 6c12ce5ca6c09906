#include "common/http/accept_queue.h"

#include <set>

#include <gtest/gtest.h>

namespace minion::http {
namespace {

class CrowdedAcceptQueue : public testing::Test {
 protected:
  ConnectionId connect(const std::string& host, int times = 1) {
    for (int i = 0; i < times; ++i) {
      queue_.add(++last_, host);
      step();
    }
    return last_;
  }

  bool step() {
    const AcceptQueue::Step step = queue_.next(now_);
    if (step.close) closed_.insert(*step.close);
    if (step.start) started_.insert(*step.start);
    return step.start.has_value();
  }

  AcceptQueue queue_;
  ConnectionId last_ = 0;
  TimePoint now_;
  std::set<ConnectionId> started_;
  std::set<ConnectionId> closed_;
};

TEST_F(CrowdedAcceptQueue, AnotherHostStartsAtOnceAndOutlastsTheFlood) {
  connect("flood", 1000);
  EXPECT_EQ(closed_.size(), 1000 - AcceptQueue::kMostStarted - AcceptQueue::kMostWaiting);
  const auto probe = connect("monitor");
  EXPECT_TRUE(started_.contains(probe));
  now_ += 2 * AcceptQueue::kGracePeriod;
  connect("flood", 1000);
  EXPECT_FALSE(closed_.contains(probe));
}

TEST_F(CrowdedAcceptQueue, TheSameHostsNewestStartsOnceTheStalledAreOverdue) {
  const auto probe = connect("one", 500);
  EXPECT_FALSE(started_.contains(probe));
  now_ += AcceptQueue::kGracePeriod;
  step();
  EXPECT_TRUE(started_.contains(probe));
  while (step()) {
  }
  // Those that still wait are older, and displace nothing.
  now_ += AcceptQueue::kGracePeriod;
  EXPECT_FALSE(step());
  EXPECT_TRUE(started_.contains(connect("one")));
}

TEST_F(CrowdedAcceptQueue, ABurstOfAsManyRequestsAsANodeServesLosesNothing) {
  constexpr int kBurst = 192;
  connect("api-server", kBurst);
  for (int served = 0; served < kBurst; ++served) {
    ASSERT_FALSE(started_.empty());
    queue_.remove(started_.extract(started_.begin()).value());
    step();
  }
  EXPECT_TRUE(closed_.empty());
}

}  // namespace
}  // namespace minion::http
