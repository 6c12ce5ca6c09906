#include "common/base/log.h"

#include <algorithm>

#include "support/results.h"

namespace minion::log {
namespace {

TEST(Trouble, IsLoggedWhenItBeginsAndEndsHoweverOftenItIsReported) {
  testing::internal::CaptureStderr();
  Trouble trouble("the line");
  for (int round = 0; round < 100; ++round) {
    trouble.report(fmt::format("failure\n{}", round));
    trouble.report("another failure");
    trouble.clear();
  }
  const std::string logged = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::count(logged.begin(), logged.end(), '\n'), 2) << logged;
  EXPECT_TRUE(test::contains(logged, "the line works again"));
}

}  // namespace
}  // namespace minion::log
