#include "bench.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::IsEmpty;
using testing::SizeIs;

class Starters : public testing::Test {
 protected:
  static Settings everywhere() {
    Settings settings = test_settings();
    settings.run_on_all_agents = true;
    return settings;
  }

  std::vector<Launch> starters(Duration after = 3s) {
    bench_.pass(after);
    bench_.survey();
    bench_.offer();
    return bench_.take_launches();
  }

  Bench bench_{{agent("a"), agent("b")}, everywhere()};
};

TEST_F(Starters, GoToEachAgentWithoutAMinionAndThenOffersAreSuppressed) {
  const std::vector<Launch> first = starters();
  ASSERT_THAT(first, SizeIs(2));
  EXPECT_THAT(bench_.take<mesos::call::Suppress>(), SizeIs(1));
  for (const Launch& each : first) {
    EXPECT_TRUE(each.placement.pod_uid.empty());
    bench_.update(each, {.state = mesos::TaskState::kFinished, .uuid = "u"});
  }
  EXPECT_THAT(starters(1h), IsEmpty());
  EXPECT_THAT(bench_.take<mesos::call::Kill>(), IsEmpty());
  bench_.agents.push_back(agent("late"));
  bench_.survey();
  EXPECT_EQ(starters().at(0).placement.node_name, "late");
}

TEST_F(Starters, AreNotNeededWhereAPodGoes) {
  bench_.put_pod(pod_json("web"));
  const std::vector<Launch> launches = starters();
  ASSERT_THAT(launches, SizeIs(2));
  EXPECT_EQ(launches[0].placement.pod_name, "web");
  EXPECT_NE(launches[1].agent, launches[0].agent);
}

TEST_F(Starters, ComeMoreAndMoreSlowlyForAMinionThatKeepsDying) {
  int count = 0;
  for (int surveys = 0; surveys < 200; ++surveys) {
    for (const Launch& each : starters()) {
      ++count;
      bench_.update(each, {.state = mesos::TaskState::kFinished});
      bench_.executors.erase(each.agent);
    }
  }
  EXPECT_THAT(count / 2, testing::AllOf(testing::Gt(5), testing::Lt(13)));
}

TEST_F(Starters, AnAgentThatIsTooSmallSaysSoAndKeepsNoOffersComing) {
  mesos::Agent small = agent("small");
  small.resources = {};
  small.resources.add(lot(1, 32));
  Bench bench({small}, everywhere());
  bench.survey();
  EXPECT_TRUE(contains(bench.last_warning("small"), "the executor and its static pods need"));
  EXPECT_THAT(bench.take<mesos::call::Revive>(), IsEmpty());
}

}  // namespace
}  // namespace minion::scheduler
