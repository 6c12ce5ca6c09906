#include "executor/eviction/writer_watch.h"

#include <gtest/gtest.h>

namespace minion::executor::eviction {
namespace {

// The threshold is 1000, so a move of 50 is a telling one.
class WriterWatchTest : public testing::Test {
 protected:
  Observation seen(double fall = 0) const {
    return {Resource::kStorage, "", available_, 1000, fall};
  }

  // Samples the file system, which has come to `available` since the last sample.
  std::set<kube::Uid> sample(Duration after, std::int64_t available,
                             const std::set<kube::Uid>& writers = {}) {
    now_ += after;
    available_ = available;
    return watch_.judge({now_, available_}, writers, seen(), now_);
  }

  bool evicts_in_order_after(Duration wait) const {
    return watch_.allows_eviction_in_order(seen(), now_ + wait);
  }

  const std::set<kube::Uid> writer_{kube::Uid("writer")};
  const std::set<kube::Uid> nobody_{};
  WriterWatch watch_;
  TimePoint now_ = TimePoint() + 1h;
  std::int64_t available_ = 0;
};

TEST_F(WriterWatchTest, SamplesOnlyAFileSystemThatFallsFastOrMovesBelowItsThreshold) {
  available_ = 6000;
  EXPECT_FALSE(watch_.observe(seen(190)));
  EXPECT_TRUE(watch_.observe(seen(210)));
  sample(0s, 990);
  available_ = 960;
  EXPECT_FALSE(watch_.observe(seen()));
  available_ = 940;
  EXPECT_TRUE(watch_.observe(seen()));
  available_ = 1400;
  EXPECT_FALSE(watch_.observe(seen()));
  EXPECT_FALSE(watch_.baseline());
}

TEST_F(WriterWatchTest, KillsAFastWriterOnlyOnceTheThresholdIsMet) {
  sample(0s, 1200);
  EXPECT_EQ(sample(100ms, 1100, writer_), nobody_);
  EXPECT_EQ(sample(100ms, 990, writer_), writer_);
  EXPECT_TRUE(evicts_in_order_after(11s));
}

TEST_F(WriterWatchTest, KillsAFastWriterThatIsHeldUpAtTheThreshold) {
  sample(0s, 1200);
  sample(100ms, 1010, writer_);
  available_ = 990;
  EXPECT_FALSE(evicts_in_order_after(20s));
  EXPECT_EQ(sample(20s, 950, writer_), writer_);
}

TEST_F(WriterWatchTest, ForgetsAWriterWhoseBurstHasEnded) {
  sample(0s, 1200);
  sample(100ms, 1010, writer_);
  available_ = 990;
  EXPECT_TRUE(evicts_in_order_after(31s));
  EXPECT_EQ(sample(31s, 950, writer_), nobody_);
}

TEST_F(WriterWatchTest, DoesNotBlameASlowWriterForTheSpeedOfAnother) {
  sample(0s, 1200);
  sample(100ms, 1010, {kube::Uid("fast")});
  EXPECT_EQ(sample(5s, 950, writer_), nobody_);
}

TEST_F(WriterWatchTest, LeavesASlowWriterToTheUsualOrderUntilHalfOfTheThresholdHasGone) {
  sample(0s, 990);
  for (const std::int64_t available : {940, 890, 840, 790}) {
    EXPECT_FALSE(evicts_in_order_after(5s));
    EXPECT_EQ(sample(5s, available, writer_), nobody_);
  }
  EXPECT_TRUE(evicts_in_order_after(0s));
  EXPECT_EQ(sample(1min, 500, writer_), writer_);
}

TEST_F(WriterWatchTest, EvictsInOrderWhenAFileSystemKeepsSwingingAcrossItsThreshold) {
  for (int dips = 0; dips < 4; ++dips) {
    sample(1s, 1030);
    watch_.observe(seen());
    EXPECT_FALSE(evicts_in_order_after(0s));
    sample(1s, 970);
  }
  EXPECT_TRUE(evicts_in_order_after(0s));
}

TEST_F(WriterWatchTest, EvictsInOrderOnlyOnceTheFileSystemHasStoodStill) {
  available_ = 900;
  EXPECT_FALSE(evicts_in_order_after(1min));
  // On a starved machine a sample takes long, which says nothing of the writer.
  watch_.judge({now_ - 1min, available_}, nobody_, seen(), now_);
  EXPECT_FALSE(evicts_in_order_after(9s));
  EXPECT_TRUE(evicts_in_order_after(11s));
  available_ = 850;
  EXPECT_FALSE(evicts_in_order_after(11s));
}

TEST_F(WriterWatchTest, WaitsForNothingWhenTheFileSystemIsAsGoodAsFull) {
  available_ = 40;
  EXPECT_TRUE(evicts_in_order_after(0s));
}

}  // namespace
}  // namespace minion::executor::eviction
