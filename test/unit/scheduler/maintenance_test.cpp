#include "harness.h"
#include "scheduler/core/nodes/node_writes.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

class Maintenance : public testing::Test {
 protected:
  void schedule(Duration from_now, std::optional<Duration> duration = 2h) {
    harness_.windows = {{"A", "10.0.0.1", WallTime() + 24h + from_now, duration}};
  }
  bool cordoned() const { return harness_.nodes.at("a")->cordoned; }

  const std::string daemon_ =
      "'ownerReferences': [{'kind': 'DaemonSet', 'uid': 'd', 'controller': true}]";
  const std::string tolerant_ = "'tolerations': [{'operator': 'Exists'}]";
  CoreHarness harness_;
};

TEST_F(Maintenance, AWindowCordonsFromTheLeadTimeUntilItsEnd) {
  for (const auto& [start, duration, expected] :
       std::vector<std::tuple<Duration, std::optional<Duration>, bool>>{
           {61min, 2h, false},
           {60min, 2h, true},
           {-119min, 2h, true},
           {-2h, 2h, false},
           {-20h, std::nullopt, true}}) {
    schedule(start, duration);
    harness_.poll_master();
    EXPECT_EQ(cordoned(), expected) << format_duration(start);
  }
  harness_.windows.at(0).ip = "10.0.0.2";
  harness_.poll_master();
  EXPECT_FALSE(cordoned());
}

TEST_F(Maintenance, SomebodyElsesCordonOutlastsTheWindow) {
  harness_.change_node("a", [](Node& node) { node.cordoned = true; });
  schedule(0s);
  harness_.poll_master();
  harness_.windows.clear();
  harness_.poll_master();
  EXPECT_TRUE(cordoned());
  EXPECT_FALSE(encode_node_merge_patch(harness_.plan("a")));
}

TEST_F(Maintenance, PodsAreEvictedWithinTheirBudgetsAndDaemonsStay) {
  for (const char* name : {"db-1", "db-2"})
    harness_.settle(pod_json(name, "", "'labels': {'app': 'db'}"));
  harness_.settle(pod_json("web"));
  harness_.settle(pod_json("logs", "", daemon_));
  harness_.put_budget("quorum", "db", 1);
  EXPECT_THAT(harness_.evictions(), IsEmpty());
  schedule(0s);
  EXPECT_THAT(harness_.evictions(), UnorderedElementsAre("db-1", "web"));
  EXPECT_TRUE(contains(harness_.last_warning("db-2"), "PodDisruptionBudget quorum allows no more"));
  harness_.put_budget("quorum", "db", 0);
  EXPECT_THAT(harness_.evictions(), IsEmpty());
  harness_.put_budget("quorum", "db", 1);
  EXPECT_THAT(harness_.evictions(), ElementsAre("db-2"));

  EXPECT_TRUE(contains(harness_.place(pod_json("bold", tolerant_)), "has a maintenance window"));
  EXPECT_EQ(harness_.place(pod_json("metrics", tolerant_, daemon_)), "a");
}

TEST_F(Maintenance, ADrainCordonsAndEndsTheMinionOnceItsTasksAreOver) {
  const Launch web = harness_.settle(pod_json("web"));
  harness_.agents[0].draining = harness_.agents[0].deactivated = true;
  EXPECT_THAT(harness_.evictions(), IsEmpty());
  EXPECT_TRUE(cordoned());
  EXPECT_THAT(harness_.take<mesos::call::Shutdown>(), IsEmpty());
  harness_.end(web);
  harness_.agents[0].draining = harness_.agents[0].deactivated = false;
  harness_.evictions();
  EXPECT_THAT(harness_.take<mesos::call::Shutdown>(), SizeIs(1));
  EXPECT_TRUE(contains(harness_.place(pod_json("next")), "is being shut down"));

  harness_.executors.clear();
  harness_.evictions();
  harness_.pass(1s);
  harness_.offer();
  EXPECT_THAT(harness_.take_launches(), SizeIs(1));
}

TEST_F(Maintenance, ADrainThatWasMissedIsLearnedFromADroppedLaunch) {
  harness_.end(harness_.settle(pod_json("earlier")));
  harness_.put_pod(pod_json("web"));
  harness_.pass(1s);
  harness_.offer();
  harness_.update(harness_.take_launches().at(0),
                  {.state = mesos::TaskState::kDropped, .reason = "REASON_AGENT_DRAINING"});
  harness_.poll_master();
  EXPECT_THAT(harness_.take<mesos::call::Shutdown>(), SizeIs(1));
}

TEST(IdleMinions, EndAfterTheTimeoutAndAPodThatComesMeanwhileWaitsForTheNext) {
  CoreHarness harness;
  const Launch web = harness.settle(pod_json("web"));
  harness.evictions(1h);
  harness.end(web);
  harness.evictions(20min - 1s);
  EXPECT_THAT(harness.take<mesos::call::Shutdown>(), IsEmpty());
  harness.evictions(1s);
  EXPECT_THAT(harness.take<mesos::call::Shutdown>(), SizeIs(1));
  EXPECT_TRUE(contains(harness.place(pod_json("next")), "is being shut down"));
  harness.executors.clear();
  harness.evictions();
  harness.pass(1s);
  harness.offer();
  EXPECT_THAT(harness.take_launches(), SizeIs(1));
}

TEST(IdleMinions, StayIfTheOperatorWantsThem) {
  Settings for_ever = test_settings();
  for_ever.idle_executor_timeout = 0s;
  Settings everywhere = test_settings();
  everywhere.run_on_all_agents = true;
  for (const Settings& settings : {for_ever, everywhere}) {
    CoreHarness harness({agent("a")}, settings);
    harness.end(harness.settle(pod_json("web")));
    harness.evictions(24h);
    EXPECT_THAT(harness.take<mesos::call::Shutdown>(), IsEmpty());
  }
}

}  // namespace
}  // namespace minion::scheduler
