#include "bench.h"
#include "scheduler/core/node_writes.h"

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
    bench_.windows = {{"A", "10.0.0.1", WallTime() + 24h + from_now, duration}};
  }
  bool cordoned() const { return bench_.nodes.at("a")->cordoned; }

  const std::string daemon_ =
      "'ownerReferences': [{'kind': 'DaemonSet', 'uid': 'd', 'controller': true}]";
  const std::string tolerant_ = "'tolerations': [{'operator': 'Exists'}]";
  Bench bench_;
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
    bench_.survey();
    EXPECT_EQ(cordoned(), expected) << format_duration(start);
  }
  bench_.windows.at(0).ip = "10.0.0.2";
  bench_.survey();
  EXPECT_FALSE(cordoned());
}

TEST_F(Maintenance, SomebodyElsesCordonOutlastsTheWindow) {
  bench_.change_node("a", [](Node& node) { node.cordoned = true; });
  schedule(0s);
  bench_.survey();
  bench_.windows.clear();
  bench_.survey();
  EXPECT_TRUE(cordoned());
  EXPECT_FALSE(encode_node_merge_patch(bench_.plan("a")));
}

TEST_F(Maintenance, PodsAreEvictedWithinTheirBudgetsAndDaemonsStay) {
  for (const char* name : {"db-1", "db-2"})
    bench_.settle(pod_json(name, "", "'labels': {'app': 'db'}"));
  bench_.settle(pod_json("web"));
  bench_.settle(pod_json("logs", "", daemon_));
  bench_.put_budget("quorum", "db", 1);
  EXPECT_THAT(bench_.evictions(), IsEmpty());
  schedule(0s);
  EXPECT_THAT(bench_.evictions(), UnorderedElementsAre("db-1", "web"));
  EXPECT_TRUE(contains(bench_.last_warning("db-2"), "PodDisruptionBudget quorum allows no more"));
  bench_.put_budget("quorum", "db", 0);
  EXPECT_THAT(bench_.evictions(), IsEmpty());
  bench_.put_budget("quorum", "db", 1);
  EXPECT_THAT(bench_.evictions(), ElementsAre("db-2"));

  EXPECT_TRUE(contains(bench_.place(pod_json("bold", tolerant_)), "has a maintenance window"));
  EXPECT_EQ(bench_.place(pod_json("metrics", tolerant_, daemon_)), "a");
}

TEST_F(Maintenance, ADrainCordonsAndEndsTheMinionOnceItsTasksAreOver) {
  const Launch web = bench_.settle(pod_json("web"));
  bench_.agents[0].draining = bench_.agents[0].deactivated = true;
  EXPECT_THAT(bench_.evictions(), IsEmpty());
  EXPECT_TRUE(cordoned());
  EXPECT_THAT(bench_.take<mesos::call::Shutdown>(), IsEmpty());
  bench_.end(web);
  bench_.agents[0].draining = bench_.agents[0].deactivated = false;
  bench_.evictions();
  EXPECT_THAT(bench_.take<mesos::call::Shutdown>(), SizeIs(1));
  EXPECT_TRUE(contains(bench_.place(pod_json("next")), "is being shut down"));

  bench_.executors.clear();
  bench_.evictions();
  bench_.pass(1s);
  bench_.offer();
  EXPECT_THAT(bench_.take_launches(), SizeIs(1));
}

TEST_F(Maintenance, ADrainThatWasMissedIsLearnedFromADroppedLaunch) {
  bench_.end(bench_.settle(pod_json("earlier")));
  bench_.put_pod(pod_json("web"));
  bench_.pass(1s);
  bench_.offer();
  bench_.update(bench_.take_launches().at(0),
                {.state = mesos::TaskState::kDropped, .reason = "REASON_AGENT_DRAINING"});
  bench_.survey();
  EXPECT_THAT(bench_.take<mesos::call::Shutdown>(), SizeIs(1));
}

TEST(IdleMinions, EndAfterTheTimeoutAndAPodThatComesMeanwhileWaitsForTheNext) {
  Bench bench;
  const Launch web = bench.settle(pod_json("web"));
  bench.evictions(1h);
  bench.end(web);
  bench.evictions(20min - 1s);
  EXPECT_THAT(bench.take<mesos::call::Shutdown>(), IsEmpty());
  bench.evictions(1s);
  EXPECT_THAT(bench.take<mesos::call::Shutdown>(), SizeIs(1));
  EXPECT_TRUE(contains(bench.place(pod_json("next")), "is being shut down"));
  bench.executors.clear();
  bench.evictions();
  bench.pass(1s);
  bench.offer();
  EXPECT_THAT(bench.take_launches(), SizeIs(1));
}

TEST(IdleMinions, StayIfTheOperatorWantsThem) {
  Settings for_ever = test_settings();
  for_ever.idle_executor_timeout = 0s;
  Settings everywhere = test_settings();
  everywhere.run_on_all_agents = true;
  for (const Settings& settings : {for_ever, everywhere}) {
    Bench bench({agent("a")}, settings);
    bench.end(bench.settle(pod_json("web")));
    bench.evictions(24h);
    EXPECT_THAT(bench.take<mesos::call::Shutdown>(), IsEmpty());
  }
}

}  // namespace
}  // namespace minion::scheduler
