#include "common/base/log.h"

#include <algorithm>

#include "support/results.h"

namespace minion::log {
namespace {

TEST(ThrottledWarning, IsLoggedWhenItBeginsAndEndsHoweverOftenItIsReported) {
  testing::internal::CaptureStderr();
  ThrottledWarning warning("the line");
  for (int round = 0; round < 100; ++round) {
    warning.report(fmt::format("failure\n{}", round));
    warning.report("another failure");
    warning.clear();
  }
  const std::string logged = testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::count(logged.begin(), logged.end(), '\n'), 2) << logged;
  EXPECT_TRUE(test::contains(logged, "the line works again"));
}

}  // namespace
}  // namespace minion::log
