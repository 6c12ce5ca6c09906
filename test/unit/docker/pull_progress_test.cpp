#include "executor/runtime/docker/api/pull_progress.h"

#include <gtest/gtest.h>

namespace minion::executor::docker::api {
namespace {

TEST(PullProgress, SilenceIsAStallOnlyWhileDockerHasWorkInHand) {
  const TimePoint start(1h);
  PullProgress progress(start);
  const auto hear = [&](const char* layer, const char* status) {
    progress.add(Json::object({{"id", layer}, {"status", status}}), start);
    return progress.deadline(TimePoint()) - start;
  };
  EXPECT_EQ(hear("latest", "Pulling from web"), 2min);
  EXPECT_EQ(hear("a", "Pulling fs layer"), 2min);
  EXPECT_EQ(hear("b", "Pulling fs layer"), 2min);
  EXPECT_EQ(hear("b", "Waiting"), 2min);
  EXPECT_EQ(hear("a", "Pull complete"), 15min);
  EXPECT_EQ(progress.deadline(start + 1h), start + 75min);
  EXPECT_EQ(hear("b", "Downloading"), 2min);
  EXPECT_EQ(progress.deadline(start + 1h), start + 2min);
}

}  // namespace
}  // namespace minion::executor::docker::api
