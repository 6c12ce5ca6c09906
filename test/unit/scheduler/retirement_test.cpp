#include "harness.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class Retirement : public testing::Test {
 protected:
  void ask(const std::string& value) {
    harness_.change_node(
        "a", [&](Node& node) { node.meta.annotations[std::string(kRetireAnnotation)] = value; });
  }
  bool is_asked() { return harness_.nodes["a"]->meta.annotations.contains(kRetireAnnotation); }
  std::size_t shutdowns() { return harness_.take<mesos::call::Shutdown>().size(); }

  void release() {
    Settings settings = test_settings();
    settings.executor.id = mesos::ExecutorId("minion-2");
    harness_.restart(settings);
  }

  CoreHarness harness_;
};

TEST_F(Retirement, AnUpgradeEvictsWithinBudgetsAndEndsOnceTheNewMinionWorks) {
  const Launch web = harness_.settle(pod_json("web", "", "'labels': {'app': 'web'}"));
  const Launch daemon = harness_.settle(
      pod_json("logs", "", "'ownerReferences': [{'kind': 'DaemonSet', 'controller': true}]"));
  release();
  harness_.put_budget("budget", "web", 0);
  ask("outdated-force");
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  EXPECT_TRUE(harness_.nodes["a"]->cordoned);
  harness_.put_budget("budget", "web", 1);
  EXPECT_THAT(harness_.evictions(), ElementsAre("web"));
  EXPECT_EQ(shutdowns(), 0);
  harness_.end(web);
  harness_.evictions();
  EXPECT_EQ(shutdowns(), 1);

  harness_.end(daemon);
  harness_.executors.clear();
  harness_.evictions();
  harness_.evictions();
  harness_.pass(1s);
  harness_.offer();
  const std::vector<Launch> minion_tasks = harness_.take_launches();
  ASSERT_THAT(minion_tasks, SizeIs(1));
  EXPECT_EQ(harness_.executors.at(minion_tasks[0].agent).id.str(), "minion-2");
  harness_.poll_master();
  EXPECT_TRUE(is_asked());
  harness_.update(minion_tasks[0], {.state = mesos::TaskState::kFinished});
  harness_.poll_master();
  EXPECT_FALSE(is_asked() || harness_.nodes["a"]->cordoned);
}

TEST_F(Retirement, WithoutForceABarePodHoldsTheWholeUpgradeUp) {
  harness_.settle(pod_json(
      "web", "", "'ownerReferences': [{'kind': 'ReplicaSet', 'uid': 'r', 'controller': true}]"));
  const Launch bare = harness_.settle(pod_json("bare"));
  release();
  ask("outdated");
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  EXPECT_TRUE(contains(harness_.last_warning("bare"), "no controller would replace it"));
  harness_.end(bare);
  EXPECT_THAT(harness_.evictions(), ElementsAre("web"));
}

TEST_F(Retirement, AnUpgradeLeavesACurrentMinionAlone) {
  harness_.settle(pod_json("web"));
  ask("outdated");
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  EXPECT_EQ(shutdowns(), 0);
  EXPECT_FALSE(is_asked());
}

TEST_F(Retirement, ANewSchedulerFirstLearnsOfTasksThatNoPodNames) {
  harness_.end(harness_.settle(pod_json("web")));
  ask("outdated");
  release();
  EXPECT_EQ(shutdowns(), 0);
  harness_.evictions(10s);
  EXPECT_EQ(shutdowns(), 1);
}

TEST_F(Retirement, ALaunchThatMayReviveTheOldMinionKeepsTheNewOneAway) {
  harness_.end(harness_.settle(pod_json("first")));
  release();
  ASSERT_EQ(harness_.place(pod_json("racing")), "a");
  const auto old = std::exchange(harness_.executors, {});
  harness_.event(mesos::event::Failure{old.begin()->first, old.begin()->second.id});
  harness_.poll_master();
  EXPECT_TRUE(contains(harness_.place(pod_json("next")), "which executor runs"));
  harness_.executors = old;
  harness_.evictions(1s);
  harness_.pass(1s);
  harness_.offer();
  EXPECT_EQ(harness_.take<mesos::call::Accept>().at(0).executor.id.str(), "minion-1");
}

TEST_F(Retirement, AShutdownAsksWhetherTheMinionHadEndedUnnoticed) {
  harness_.end(harness_.settle(pod_json("web")));
  harness_.evictions(1min);
  harness_.forget_actions();
  ask("idle");
  harness_.poll_master();
  EXPECT_EQ(shutdowns(), 1);
  EXPECT_THAT(harness_.take<action::ListExecutors>(), SizeIs(1));
}

TEST_F(Retirement, KamikazeSparesAMinionWhoseLaunchIsOnItsWay) {
  harness_.pass(1min);
  ASSERT_EQ(harness_.place(pod_json("web")), "a");
  ask("idle");
  harness_.poll_master();
  EXPECT_EQ(shutdowns(), 0);
  EXPECT_FALSE(is_asked());
}

TEST_F(Retirement, KamikazeHoldsLaunchesBackUntilTheIdleMinionHasEnded) {
  harness_.end(harness_.settle(pod_json("web")));
  ask("idle");
  harness_.evictions(1min);
  EXPECT_EQ(shutdowns(), 1);
  EXPECT_TRUE(contains(harness_.place(pod_json("next")), "is being shut down"));
  harness_.executors.clear();
  harness_.evictions();
  harness_.pass(1s);
  harness_.offer();
  EXPECT_THAT(harness_.take_launches(), SizeIs(1));
}

TEST_F(Retirement, AnUnknownRequestIsNamed) {
  ask("now");
  EXPECT_TRUE(contains(harness_.last_warning("a"), "set it to idle, outdated, outdated-force, "));
}

}  // namespace
}  // namespace minion::scheduler
