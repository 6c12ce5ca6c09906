#include "harness.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::IsEmpty;
using testing::SizeIs;

class StartTasks : public testing::Test {
 protected:
  static Settings everywhere() {
    Settings settings = test_settings();
    settings.run_on_all_agents = true;
    return settings;
  }

  std::vector<Launch> minion_tasks(Duration after = 3s) {
    harness_.pass(after);
    harness_.poll_master();
    harness_.offer();
    return harness_.take_launches();
  }

  CoreHarness harness_{{agent("a"), agent("b")}, everywhere()};
};

TEST_F(StartTasks, GoToEachAgentWithoutAMinionAndThenOffersAreSuppressed) {
  const std::vector<Launch> first = minion_tasks();
  ASSERT_THAT(first, SizeIs(2));
  EXPECT_THAT(harness_.take<mesos::call::Suppress>(), SizeIs(1));
  for (const Launch& each : first) {
    EXPECT_TRUE(each.placement.pod_uid.empty());
    harness_.update(each, {.state = mesos::TaskState::kRunning, .uuid = "u"});
  }
  EXPECT_THAT(harness_.take<mesos::call::Acknowledge>(), SizeIs(2));
  EXPECT_THAT(minion_tasks(1h), IsEmpty());
  EXPECT_THAT(harness_.take<mesos::call::Kill>(), IsEmpty());
  harness_.agents.push_back(agent("late"));
  harness_.poll_master();
  EXPECT_EQ(minion_tasks().at(0).placement.node_name, "late");
}

TEST_F(StartTasks, AreNotNeededWhereAPodGoes) {
  harness_.put_pod(pod_json("web"));
  const std::vector<Launch> launches = minion_tasks();
  ASSERT_THAT(launches, SizeIs(2));
  EXPECT_EQ(launches[0].placement.pod_name, "web");
  EXPECT_NE(launches[1].agent, launches[0].agent);
}

TEST_F(StartTasks, ComeMoreAndMoreSlowlyForAMinionThatKeepsDying) {
  int count = 0;
  for (int polls = 0; polls < 200; ++polls) {
    for (const Launch& each : minion_tasks()) {
      ++count;
      harness_.update(each, {.state = mesos::TaskState::kRunning});
      harness_.executors.erase(each.agent);
    }
  }
  EXPECT_THAT(count / 2, testing::AllOf(testing::Gt(5), testing::Lt(13)));
}

TEST_F(StartTasks, AnAgentThatIsTooSmallSaysSoAndKeepsNoOffersComing) {
  mesos::Agent small = agent("small");
  small.resources = {};
  small.resources.add(resource_group(1, 32));
  CoreHarness harness({small}, everywhere());
  harness.poll_master();
  EXPECT_TRUE(contains(harness.last_warning("small"), "the executor and its static pods need"));
  EXPECT_THAT(harness.take<mesos::call::Revive>(), IsEmpty());
}

}  // namespace
}  // namespace minion::scheduler
