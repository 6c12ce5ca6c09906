#include "common/base/within.h"

#include <gtest/gtest.h>

namespace minion {
namespace {

Task<int> answer_after(Task<> delay) {
  co_await delay;
  co_return 42;
}

TEST(Unless, GivesTheResultOfATaskThatEndsFirst) {
  Loop loop;
  EXPECT_EQ(run_until_done(loop, unless(loop, sleep(loop, 1h), answer_after(sleep(loop, 0s)))), 42);
}

TEST(Unless, GivesNothingOnceItIsInterrupted) {
  Loop loop;
  EXPECT_EQ(run_until_done(loop, unless(loop, sleep(loop, 0s), answer_after(sleep(loop, 1h)))),
            std::nullopt);
}

}  // namespace
}  // namespace minion
