#include "minion/upgrade/trial.h"

#include <gmock/gmock.h>

#include "minion/upgrade/on_trial.h"
#include "minion/upgrade/own_revision.h"
#include "support/results.h"

namespace minion::upgrade {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class TrialTest : public testing::Test {
 protected:
  // Repeats the report for that long. Gives "accepted", the cause of a refusal, or nothing.
  std::string after(Duration time, const std::optional<TrialReport>& report) {
    for (const TimePoint end = now_ + time; now_ < end && !trial_.verdict(now_);) {
      now_ += 100ms;
      if (report) trial_.reported(*report, now_);
    }
    const auto verdict = trial_.verdict(now_);
    return !verdict ? "" : *verdict ? "accepted" : verdict->error().message;
  }

  const contract::UpgradeOrder order_{.min_ready = 2s, .timeout = 2min};
  const TrialReport healthy_{};
  TimePoint now_ = TimePoint() + 1h;
  Trial trial_{order_, {}, now_};
};

TEST_F(TrialTest, AMinionIsAcceptedOnceItHasBeenHealthyWithoutABreak) {
  EXPECT_EQ(after(2s, healthy_), "");
  EXPECT_EQ(after(100ms, TrialReport{.shortcomings = {{"one"}}}), "");
  EXPECT_EQ(after(2s, healthy_), "");
  EXPECT_EQ(after(100ms, healthy_), "accepted");
}

TEST_F(TrialTest, SilenceIsNoHealth) {
  EXPECT_EQ(after(100ms, healthy_), "");
  EXPECT_EQ(after(19s, std::nullopt), "");
  EXPECT_EQ(trial_.deadline(), now_ + 1s);
  EXPECT_EQ(after(1s, std::nullopt),
            "the new minion has not worked for 20s: it has stopped reporting");
}

TEST_F(TrialTest, OneCrashIsEnough) {
  EXPECT_EQ(after(1s, healthy_), "");
  EXPECT_EQ(after(100ms, TrialReport{.crashes = {{"proxy", "was killed"}}}),
            "the new proxy was killed");
}

TEST_F(TrialTest, AMinionThatDoesNotWorkIsRefusedBeforeItsNodeIsTakenForDead) {
  EXPECT_EQ(after(20s, TrialReport{.obstacle = "no API server"}),
            "the new minion has not worked for 20s: no API server");
}

TEST_F(TrialTest, AMinionThatWorksHasUntilTheTimeoutToBecomeHealthy) {
  const TrialReport pulling{.shortcomings = {.by_subject = {{"1", "one"}, {"2", "two"}}}};
  EXPECT_EQ(after(119s, pulling), "");
  EXPECT_EQ(after(1s, pulling), "the new minion is not healthy after 2m0s: one; two");
}

TEST_F(TrialTest, ANewProblemMayCostTrafficAndSoGetsNoMoreTimeThanAnOutage) {
  EXPECT_EQ(after(20s, TrialReport{.shortcomings = {{"a node port is not served"}}}),
            "the new minion has not worked for 20s: a node port is not served");
}

TEST_F(TrialTest, TheTimeoutDoesNotCutAHealthyMinionShort) {
  EXPECT_EQ(after(119s, TrialReport{.shortcomings = {.by_subject = {{"1", "one"}}}}), "");
  EXPECT_EQ(after(3s, healthy_), "accepted");
}

TEST_F(TrialTest, ANodeThatHadAProblemCanBeUpgraded) {
  const StringMap subjects = {{"static pod a/old", "old"}, {"proxy", "it cannot run"}};
  trial_ = Trial(order_, {{"one"}, subjects}, now_);
  EXPECT_EQ(after(5s, TrialReport{.shortcomings = {.problems = {"one", "and another"}}}), "");
  EXPECT_EQ(after(5s, TrialReport{.shortcomings = {.by_subject = {{"static pod a/new", "new"}}}}),
            "");
  EXPECT_EQ(
      after(3s, TrialReport{.crashes = {{"proxy", "exited"}}, .shortcomings = {{"1"}, subjects}}),
      "accepted");
}

TEST_F(TrialTest, AMinionThatWouldHarmAPodIsRefusedAtOnce) {
  EXPECT_EQ(after(100ms, TrialReport{.objection = "it would evict a/b"}), "it would evict a/b");
}

TEST_F(TrialTest, AHookHoldsTheAcceptanceBackUntilTheTimeout) {
  EXPECT_EQ(after(119s, TrialReport{.unfinished = "a hook"}), "");
  EXPECT_EQ(after(1s, TrialReport{.unfinished = "a hook"}), "accepted");
}

TEST_F(TrialTest, OnlyAMinionThatHasSubscribedIsTrustedToDoSoAgain) {
  Trial untested = trial_;
  untested.agent_lost();
  EXPECT_THAT(untested.verdict(now_)->error().message, HasSubstr("the Mesos agent went down"));
  EXPECT_EQ(after(1s, TrialReport{.subscribed = true}), "");
  trial_.agent_lost();
  EXPECT_EQ(after(5s, TrialReport{.obstacle = "no agent"}), "");
  EXPECT_EQ(after(3s, healthy_), "accepted");
}

class TrialReportTest : public testing::Test {
 protected:
  TrialReport describe() const {
    status::ChildSnapshot executor{child_, {.exit_message = "out of luck"}};
    executor.info.report = contract::DaemonReport{true, {}, executor_};
    const TrialReport report = describe_trial({.children = {executor}}, {"--port=1"}, now_);
    return decode_trial_report(Json::parse(encode(report).dump()).value());
  }

  const contract::ConnectionReport up_{contract::ConnectionState::kConnected};
  contract::ExecutorReport executor_{.mesos = up_, .api_server = up_, .runtime = {up_}};
  const TimePoint now_ = TimePoint() + 1h;
  supervisor::Child child_{
      .backoff = {1s, 1s}, .state = supervisor::State::kRunning, .heard_at = now_};
};

TEST_F(TrialReportTest, AHealthyMinionHasNothingToConfess) {
  const TrialReport report = describe();
  EXPECT_EQ(report.obstacle, "");
  EXPECT_TRUE(report.crashes.empty() && report.subscribed);
  EXPECT_TRUE(report.shortcomings.problems.empty() && report.shortcomings.by_subject.empty());
  EXPECT_THAT(report.flags, ElementsAre("--port=1"));
  EXPECT_TRUE(report.status["healthy"].boolean());
}

TEST_F(TrialReportTest, ItNamesWhatKeepsTheMinionFromWorking) {
  executor_.api_server = {contract::ConnectionState::kUnavailable, "", "refused"};
  EXPECT_EQ(describe().obstacle, "refused");
  child_.heard_at -= 2s;
  EXPECT_EQ(describe().obstacle, "the executor does not report");
  child_.last_exit = {.code = 1};
  EXPECT_EQ(describe().crashes.at("executor"), "exited with code 1: out of luck");
  EXPECT_THAT(decode_trial_report(Json()).obstacle, HasSubstr("cannot be understood"));
}

TEST_F(TrialReportTest, OnlyStaticPodsCountAgainstAMinion) {
  executor_.pods = {
      {.ns = "a", .name = "tenant", .containers = 1},
      {.ns = "a", .name = "ready", .ready_containers = 1, .containers = 1, .is_static = true},
      {.ns = "a",
       .name = "done",
       .phase = kube::Phase::kSucceeded,
       .containers = 1,
       .is_static = true},
      {.ns = "a", .name = "bad", .reason = "ErrImagePull", .containers = 1, .is_static = true}};
  EXPECT_THAT(describe().shortcomings.by_subject,
              ElementsAre(testing::Pair("static pod a/bad",
                                        "static pod a/bad is not ready (ErrImagePull)")));
}

TEST(PodFlagsTest, EachIsAFlagWhoseValueIsReportedAsItIsGiven) {
  EXPECT_EQ(pod_flags_of(RunOptions()).size(), contract::kPodFlags.size());
  for (const std::string_view name : contract::kPodFlags) {
    RunOptions options;
    const std::string usual = pod_flags_of(options).at(std::string(name));
    const std::string other = usual == "true" ? "false" : usual == "false" ? "true" : "10.0.0.1";
    FlagSet flags("minion run", "", "");
    add_flags(flags, options);
    ASSERT_TRUE(flags.parse({fmt::format("--{}={}", name, other)})) << name;
    EXPECT_EQ(pod_flags_of(options).at(std::string(name)), other);
  }
}

}  // namespace
}  // namespace minion::upgrade
