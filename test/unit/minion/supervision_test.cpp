#include "minion/supervisor/supervision.h"

#include <csignal>
#include <set>

#include <gtest/gtest.h>

#include "common/base/process.h"
#include "common/contract/handover.h"
#include "minion/supervisor/exit_message.h"

namespace minion::supervisor {
namespace {

using enum Action::Kind;
using enum Role;

constexpr Exit kCrash{.code = 128 + SIGSEGV, .signal = SIGSEGV};
constexpr Exit kKilled{.code = 128 + SIGKILL, .signal = SIGKILL};
constexpr Exit kMisconfigured{.code = kExitMisconfigured};

// Both children have started and spoken.
struct Supervised {
  explicit Supervised(const Timeouts& timeouts = {}, std::uint64_t seed = 1)
      : random(seed), core(timeouts, true, random) {
    EXPECT_EQ(core.advance(now), (Actions{{kStart, kExecutor}, {kStart, kProxy}}));
    beat();
  }

  void beat() {
    core.heartbeat(kExecutor, now);
    core.heartbeat(kProxy, now);
  }

  // Lets time pass until something is done.
  Actions wait() {
    Actions actions;
    while (actions.empty() && core.deadline() != TimePoint::max()) {
      now = core.deadline();
      actions = core.advance(now);
    }
    return actions;
  }

  // Gives the time until the restart.
  Duration crash(Role role) {
    const TimePoint crashed_at = now;
    Actions actions = core.exited(role, kCrash, now);
    if (actions.empty()) actions = wait();
    EXPECT_EQ(actions, (Actions{{kStart, role}}));
    beat();
    return now - crashed_at;
  }

  Random random;
  Supervision core;
  TimePoint now = TimePoint() + 1h;
};

TEST(SupervisionTest, RestartsAtOnceAndThenBacksOffUntilARunIsHealthy) {
  Supervised minion;
  EXPECT_EQ(minion.crash(kProxy), 0s);
  for (const Duration longest : {250ms, 500ms, 1000ms, 2000ms, 4000ms, 5000ms, 5000ms}) {
    const Duration delay = minion.crash(kProxy);
    EXPECT_TRUE(delay >= longest / 2 && delay <= longest) << format_duration(delay);
  }
  EXPECT_EQ(minion.core.child(kProxy).restarts(), 8);
  EXPECT_EQ(minion.core.child(kExecutor).restarts(), 0);

  minion.now += kHealthyRun;
  minion.beat();
  EXPECT_EQ(minion.crash(kProxy), 0s);
  EXPECT_LE(minion.crash(kProxy), 250ms);
}

TEST(SupervisionTest, NoChildRunsWhileAnotherRevisionIsOnTrial) {
  Supervised minion;
  EXPECT_EQ(minion.core.exited(kExecutor, {contract::kExitStaged}, minion.now),
            (Actions{{kKill, kProxy}}));
  EXPECT_EQ(minion.core.exited(kProxy, kKilled, minion.now), Actions());
  EXPECT_EQ(minion.core.reload(minion.now), Actions());
  EXPECT_EQ(minion.core.deadline(), TimePoint::max());
  EXPECT_EQ(minion.core.resume(minion.now), (Actions{{kStart, kExecutor}, {kStart, kProxy}}));
  for (const Child& child : minion.core.children())
    EXPECT_FALSE(child.restarts() > 0 || child.last_exit);
}

TEST(SupervisionTest, AMinionThatIsStoppedDuringATrialStillStopsItsPods) {
  Supervised minion(Timeouts().under_mesos(45s));
  minion.core.exited(kExecutor, {contract::kExitStaged}, minion.now);
  minion.core.exited(kProxy, kKilled, minion.now);
  EXPECT_EQ(minion.core.stop(minion.now), Actions());
  EXPECT_EQ(minion.core.exit_code(), std::nullopt);
  EXPECT_EQ(minion.core.resume(minion.now),
            (Actions{{kStart, kExecutor}, {kTerminate, kExecutor}}));
  minion.core.exited(kExecutor, {}, minion.now);
  EXPECT_EQ(minion.core.exit_code(), 0);
}

TEST(SupervisionTest, UnderMesosAnExecutorThatCannotStartAgainDoesNotEndThePods) {
  Supervised minion(Timeouts().under_mesos(45s));
  minion.core.exited(kExecutor, kCrash, minion.now);
  minion.core.exited(kExecutor, kMisconfigured, minion.now);
  EXPECT_EQ(minion.wait(), (Actions{{kStart, kExecutor}}));
  minion.beat();
  minion.core.exited(kExecutor, kMisconfigured, minion.now);
  EXPECT_TRUE(minion.core.ending());
}

TEST(SupervisionTest, MinionsDoNotRestartInStep) {
  std::set<Duration> delays;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Supervised minion({}, seed);
    minion.crash(kExecutor);
    delays.insert(minion.crash(kExecutor));
  }
  EXPECT_EQ(delays.size(), 10);
}

TEST(SupervisionTest, UnderMesosTheExecutorIsBackWithinTheAgentsWindow) {
  Supervised minion(Timeouts().under_mesos(35s));
  for (int i = 0; i < 100; ++i) EXPECT_LE(minion.crash(kExecutor), 1s);
}

TEST(SupervisionTest, ReplacesAChildThatFallsSilent) {
  Supervised minion;
  const TimePoint last_heard = minion.now;
  minion.core.heartbeat(kExecutor, minion.now + 10s);
  EXPECT_EQ(minion.wait(), (Actions{{kKill, kProxy}}));
  EXPECT_EQ(minion.now - last_heard, 20s);
  EXPECT_EQ(minion.core.exited(kProxy, kKilled, minion.now), (Actions{{kStart, kProxy}}));
  EXPECT_EQ(minion.core.child(kProxy).last_exit->str(),
            "stopped sending heartbeats and was killed");
}

TEST(SupervisionTest, KillsNobodyBecauseTheWholeMinionWasFrozen) {
  Supervised minion;
  minion.now += 1h;
  EXPECT_EQ(minion.core.advance(minion.now), Actions{});
  minion.now += 1s;
  minion.beat();
  EXPECT_EQ(minion.core.advance(minion.now + 10s), Actions{});
}

TEST(SupervisionTest, EndsWithAnExecutorThatIsDoneOrCannotRun) {
  for (const int code : {0, kExitMisconfigured}) {
    Supervised minion;
    EXPECT_EQ(minion.core.exited(kExecutor, {.code = code}, minion.now),
              (Actions{{kTerminate, kProxy}}));
    EXPECT_EQ(minion.core.exit_code(), std::nullopt);
    minion.core.exited(kProxy, kCrash, minion.now);
    EXPECT_EQ(minion.core.exit_code(), code);
  }
}

TEST(SupervisionTest, GivesUpOnAnExecutorThatNeverStarts) {
  Random random(1);
  Supervision core({}, false, random);
  TimePoint now;
  while (!core.exit_code()) {
    now = std::max(now, core.deadline());
    core.advance(now);
    while (core.child(kExecutor).alive()) core.exited(kExecutor, kCrash, now);
  }
  EXPECT_EQ(core.child(kExecutor).starts, kMostFailuresAtStart);
  EXPECT_EQ(core.exit_code(), kExitFailure);
  EXPECT_FALSE(core.executor_has_run());
}

TEST(SupervisionTest, AProxyThatCannotRunWaitsForAReload) {
  Supervised minion;
  EXPECT_EQ(minion.core.exited(kProxy, kMisconfigured, minion.now), Actions{});
  EXPECT_EQ(minion.core.advance(minion.now + 10s), Actions{});
  EXPECT_EQ(minion.core.child(kProxy).state, State::kFailed);
  EXPECT_EQ(minion.core.reload(minion.now + 10s),
            (Actions{{kReload, kExecutor}, {kStart, kProxy}}));
}

TEST(SupervisionTest, UnderMesosTheProxyServesUntilThePodsAreGone) {
  Supervised minion(Timeouts().under_mesos(35s));
  EXPECT_EQ(minion.core.stop(minion.now), (Actions{{kTerminate, kExecutor}}));
  EXPECT_EQ(minion.core.exited(kExecutor, {}, minion.now + 30s), (Actions{{kTerminate, kProxy}}));
  minion.core.exited(kProxy, {}, minion.now + 30s);
  EXPECT_EQ(minion.core.exit_code(), 0);
}

TEST(SupervisionTest, KillsInsideAnyGracePeriodAndThenReportsFailure) {
  for (const Duration grace : {1s, 5s, 35s, 600s}) {
    Supervised minion(Timeouts().under_mesos(grace));
    const TimePoint start = minion.now;
    minion.core.stop(start);
    EXPECT_EQ(minion.wait(), (Actions{{kTerminate, kProxy}}));
    EXPECT_EQ(minion.wait(), (Actions{{kKill, kExecutor}, {kKill, kProxy}}));
    EXPECT_GT(minion.now - start, std::max<Duration>(grace - 2s, grace * 3 / 4));
    EXPECT_LT(minion.now - start, grace);
    // Not even SIGKILL ends them.
    minion.wait();
    EXPECT_EQ(minion.core.exit_code(), kExitFailure);
  }
}

TEST(SupervisionTest, UnderMesosAnExecutorThatDiesWhileStoppingPodsIsReplacedToFinish) {
  Supervised minion(Timeouts().under_mesos(35s));
  minion.core.stop(minion.now);
  EXPECT_EQ(minion.core.exited(kExecutor, kCrash, minion.now + 1s),
            (Actions{{kStart, kExecutor}, {kTerminate, kExecutor}}));
  EXPECT_EQ(minion.core.exited(kExecutor, {}, minion.now + 2s), (Actions{{kTerminate, kProxy}}));
  minion.core.exited(kProxy, {}, minion.now + 2s);
  EXPECT_EQ(minion.core.exit_code(), 0);
}

TEST(SupervisionTest, AnyHistoryEndsInTimeWithNoChildStartedTwice) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Supervision core(seed % 2 == 0 ? Timeouts() : Timeouts().under_mesos(10s), true, random);
    std::set<Role> alive;
    const auto act = [&](const Actions& actions) {
      for (const auto& [kind, role] : actions) {
        EXPECT_EQ(alive.contains(role), kind != kStart);
        alive.insert(role);
      }
    };
    constexpr Exit kExits[] = {kCrash, kCrash, kKilled, {.code = 1}, kMisconfigured, {}};
    TimePoint now;
    TimePoint stop_by = TimePoint::max();
    for (act(core.advance(now)); !core.exit_code(); act(core.advance(now))) {
      ASSERT_LE(now, stop_by);
      now = std::min(core.deadline(), now + static_cast<int>(random.below(8000)) * 1ms);
      const Role role = random.below(2) == 0 ? kExecutor : kProxy;
      const auto event = random.below(20);
      if (event == 0) {
        stop_by = std::min(stop_by, now + 12s);
        act(core.stop(now));
      } else if (event < 3) {
        act(core.reload(now));
      } else if (event < 10 && alive.erase(role) > 0) {
        act(core.exited(role, kExits[random.below(std::size(kExits))], now));
      } else if (event < 16 && alive.contains(role)) {
        act(core.heartbeat(role, now));
      }
    }
  }
}

TEST(ExitMessageTest, IsAnErrorOrACrashReportButNoOrdinaryMessage) {
  const std::string info = "2026-01-02T03:04:05.678Z INFO  all is well\n";
  const std::string error = "2026-01-02T03:04:05.678Z ERROR cannot read x\n";
  EXPECT_EQ(exit_message(info + error, false), "cannot read x");
  EXPECT_EQ(exit_message(info + "terminate called\n", false), "terminate called");
  EXPECT_EQ(exit_message(error + info, false), "");
  EXPECT_EQ(exit_message(error + info, true), "cannot read x");
  EXPECT_EQ(exit_message("", true), "");
}

}  // namespace
}  // namespace minion::supervisor
