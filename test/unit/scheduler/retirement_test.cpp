#include "bench.h"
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
    bench_.change_node(
        "a", [&](Node& node) { node.meta.annotations[std::string(kRetireAnnotation)] = value; });
  }
  bool is_asked() { return bench_.nodes["a"]->meta.annotations.contains(kRetireAnnotation); }
  std::size_t shutdowns() { return bench_.take<mesos::call::Shutdown>().size(); }

  void release() {
    Settings settings = test_settings();
    settings.executor.id = mesos::ExecutorId("minion-2");
    bench_.restart(settings);
  }

  Bench bench_;
};

TEST_F(Retirement, AnUpgradeEvictsWithinBudgetsAndEndsOnceTheNewMinionWorks) {
  const Launch web = bench_.settle(pod_json("web", "", "'labels': {'app': 'web'}"));
  const Launch daemon = bench_.settle(
      pod_json("logs", "", "'ownerReferences': [{'kind': 'DaemonSet', 'controller': true}]"));
  release();
  bench_.put_budget("budget", "web", 0);
  ask("outdated-force");
  EXPECT_THAT(bench_.evictions(1min), IsEmpty());
  EXPECT_TRUE(bench_.nodes["a"]->cordoned);
  bench_.put_budget("budget", "web", 1);
  EXPECT_THAT(bench_.evictions(), ElementsAre("web"));
  EXPECT_EQ(shutdowns(), 0);
  bench_.end(web);
  bench_.evictions();
  EXPECT_EQ(shutdowns(), 1);

  bench_.end(daemon);
  bench_.executors.clear();
  bench_.evictions();
  bench_.evictions();
  bench_.pass(1s);
  bench_.offer();
  const std::vector<Launch> starters = bench_.take_launches();
  ASSERT_THAT(starters, SizeIs(1));
  EXPECT_EQ(bench_.executors.at(starters[0].agent).id.str(), "minion-2");
  bench_.survey();
  EXPECT_TRUE(is_asked());
  bench_.update(starters[0], {.state = mesos::TaskState::kFinished});
  bench_.survey();
  EXPECT_FALSE(is_asked() || bench_.nodes["a"]->cordoned);
}

TEST_F(Retirement, WithoutForceABarePodHoldsTheWholeUpgradeUp) {
  bench_.settle(pod_json(
      "web", "", "'ownerReferences': [{'kind': 'ReplicaSet', 'uid': 'r', 'controller': true}]"));
  const Launch bare = bench_.settle(pod_json("bare"));
  release();
  ask("outdated");
  EXPECT_THAT(bench_.evictions(1min), IsEmpty());
  EXPECT_TRUE(contains(bench_.last_warning("bare"), "no controller would replace it"));
  bench_.end(bare);
  EXPECT_THAT(bench_.evictions(), ElementsAre("web"));
}

TEST_F(Retirement, AnUpgradeLeavesACurrentMinionAlone) {
  bench_.settle(pod_json("web"));
  ask("outdated");
  EXPECT_THAT(bench_.evictions(1min), IsEmpty());
  EXPECT_EQ(shutdowns(), 0);
  EXPECT_FALSE(is_asked());
}

TEST_F(Retirement, ANewSchedulerFirstLearnsOfTasksThatNoPodNames) {
  bench_.end(bench_.settle(pod_json("web")));
  ask("outdated");
  release();
  EXPECT_EQ(shutdowns(), 0);
  bench_.evictions(10s);
  EXPECT_EQ(shutdowns(), 1);
}

TEST_F(Retirement, ALaunchThatMayReviveTheOldMinionKeepsTheNewOneAway) {
  bench_.end(bench_.settle(pod_json("first")));
  release();
  ASSERT_EQ(bench_.place(pod_json("racing")), "a");
  const mesos::AgentExecutors old = std::exchange(bench_.executors, {});
  bench_.event(mesos::event::Failure{old.begin()->first, old.begin()->second.id});
  bench_.survey();
  EXPECT_TRUE(contains(bench_.place(pod_json("next")), "which executor runs"));
  bench_.executors = old;
  bench_.evictions(1s);
  bench_.pass(1s);
  bench_.offer();
  EXPECT_EQ(bench_.take<mesos::call::Accept>().at(0).executor.id.str(), "minion-1");
}

TEST_F(Retirement, AShutdownAsksWhetherTheMinionHadEndedUnnoticed) {
  bench_.end(bench_.settle(pod_json("web")));
  bench_.evictions(1min);
  bench_.forget_actions();
  ask("idle");
  bench_.survey();
  EXPECT_EQ(shutdowns(), 1);
  EXPECT_THAT(bench_.take<action::ListExecutors>(), SizeIs(1));
}

TEST_F(Retirement, KamikazeSparesAMinionWhoseLaunchIsOnItsWay) {
  bench_.pass(1min);
  ASSERT_EQ(bench_.place(pod_json("web")), "a");
  ask("idle");
  bench_.survey();
  EXPECT_EQ(shutdowns(), 0);
  EXPECT_FALSE(is_asked());
}

TEST_F(Retirement, KamikazeHoldsLaunchesBackUntilTheIdleMinionHasEnded) {
  bench_.end(bench_.settle(pod_json("web")));
  ask("idle");
  bench_.evictions(1min);
  EXPECT_EQ(shutdowns(), 1);
  EXPECT_TRUE(contains(bench_.place(pod_json("next")), "is being shut down"));
  bench_.executors.clear();
  bench_.evictions();
  bench_.pass(1s);
  bench_.offer();
  EXPECT_THAT(bench_.take_launches(), SizeIs(1));
}

TEST_F(Retirement, AnUnknownRequestIsNamed) {
  ask("now");
  EXPECT_TRUE(contains(bench_.last_warning("a"), "set it to idle, outdated or outdated-force"));
}

}  // namespace
}  // namespace minion::scheduler
