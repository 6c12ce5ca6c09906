// Executors that have ended, and that the master goes on listing, and the reverse.
#include "harness.h"

namespace minion::scheduler {
namespace {

using mesos::TaskState;
using test::contains;
using testing::IsEmpty;
using testing::SizeIs;

Settings with_a_static_port() {
  Settings settings = test_settings();
  settings.executor.static_ports = {{.host_port = 31000}};
  return settings;
}

class PhantomExecutors : public testing::Test {
 protected:
  PhantomExecutors() {
    harness_.restart(with_a_static_port());
    harness_.end(harness_.settle(pod_json("first")));
  }

  void lose_the_exit() { harness_.phantoms.insert(harness_.executors.extract(agent_)); }

  // Launches a new pod, and answers as the agent would. Returns whether the task has started.
  bool try_a_pod(const std::string& why_dropped = "No executor is expected to launch") {
    harness_.pass(1min);
    harness_.poll_master();
    harness_.put_pod(pod_json(fmt::format("pod{}", ++count_)));
    harness_.pass(1s);
    harness_.offer();
    const Launch task = harness_.take_launches().at(0);
    const bool starts = harness_.executors.contains(agent_);
    const mesos::TaskStatus dropped{.state = TaskState::kDropped,
                                    .message = why_dropped,
                                    .source = "SOURCE_AGENT",
                                    .reason = "REASON_EXECUTOR_TERMINATED"};
    harness_.update(task, starts ? mesos::TaskStatus{.state = TaskState::kStarting} : dropped);
    harness_.end(task);
    return starts;
  }

  void replace_the_executor() {
    lose_the_exit();
    for (int i = 0; i < 3; ++i) ASSERT_FALSE(try_a_pod());
    ASSERT_TRUE(try_a_pod());
  }

  const mesos::Executor& executor() const { return harness_.executors.at(agent_); }

  const mesos::AgentId agent_{"a"};
  CoreHarness harness_;
  int count_ = 0;
};

TEST_F(PhantomExecutors, AfterThreeDroppedLaunchesTheNextExecutorHasAnotherIdAndIsNotOutdated) {
  replace_the_executor();
  EXPECT_TRUE(contains(harness_.last_warning("a"), "the executor minion-1 has ended"));
  EXPECT_EQ(executor().id.str(), "minion-1.1");
  EXPECT_EQ((*executor().info)["executor_id"]["value"].string(), "minion-1.1");
  EXPECT_FALSE(harness_.core().agents().find(agent_)->is_outdated(test_settings()));
  replace_the_executor();
  EXPECT_EQ(executor().id.str(), "minion-1.2");
}

TEST_F(PhantomExecutors, LaunchesThatAreDroppedForAnotherCauseProveNothing) {
  lose_the_exit();
  for (int i = 0; i < 5; ++i) EXPECT_FALSE(try_a_pod("Executor terminating"));
}

TEST_F(PhantomExecutors, ANewSchedulerTakesTheLatestGenerationForTheLiveOne) {
  replace_the_executor();
  harness_.restart(with_a_static_port());
  EXPECT_TRUE(try_a_pod());
  EXPECT_EQ(executor().id.str(), "minion-1.1");
  harness_.executors.clear();
  EXPECT_TRUE(try_a_pod());
  EXPECT_EQ(executor().id.str(), "minion-1.1");
}

TEST_F(PhantomExecutors, ItIsAskedToShutDownBeforeAnotherStarts) {
  replace_the_executor();
  EXPECT_EQ(harness_.take<mesos::call::Shutdown>().at(0).executor.str(), "minion-1");
}

TEST_F(PhantomExecutors, OneWhoseNodeHasFallenSilentIsTriedWithAMinionTask) {
  lose_the_exit();
  harness_.poll_master();
  harness_.restart(with_a_static_port());
  const auto launches = [&] {
    harness_.pass(1min);
    harness_.poll_master();
    harness_.offer();
    return harness_.take_launches();
  };
  EXPECT_THAT(launches(), IsEmpty());
  harness_.change_node("a", [](Node& node) {
    node.taints.push_back({.key = "node.kubernetes.io/unreachable", .effect = "NoSchedule"});
  });
  EXPECT_THAT(launches(), IsEmpty());
  const Launch probe = launches().at(0);
  // A live minion of the last release finishes it at once, and is then left alone.
  harness_.update(probe, {.state = TaskState::kFinished, .source = "SOURCE_EXECUTOR"});
  EXPECT_THAT(launches(), IsEmpty());
}

TEST_F(PhantomExecutors, NoPodIsGivenAStaticPodsPortThatOnlyAPhantomHeld) {
  replace_the_executor();
  harness_.phantoms.clear();
  const Launch web = harness_.run("web", container("'ports': [{'containerPort': 80}]"));
  EXPECT_EQ(web.placement.ports.at(0).host_port, 31001);
}

TEST_F(PhantomExecutors, OnceTheMasterHasForgottenItAnExecutorHasTheUsualIdAndThePortsAgain) {
  replace_the_executor();
  EXPECT_FALSE(executor().resources.total().ports.contains(31000));
  harness_.phantoms.clear();
  harness_.executors.clear();
  EXPECT_TRUE(try_a_pod());
  EXPECT_EQ(executor().id.str(), "minion-1");
  EXPECT_TRUE(executor().resources.total().ports.contains(31000));
}

TEST_F(PhantomExecutors, OneThatWasBeingShutDownKeepsItsAgentClosedForTwoMinutesAtMost) {
  const auto shutdowns_in = [&](Duration time) {
    for (; time > 0s; time -= 2s) {
      harness_.pass(2s);
      harness_.poll_master();
    }
    return harness_.take<mesos::call::Shutdown>();
  };
  harness_.pass(test_settings().idle_executor_timeout);
  // As long as its minion task runs, only the calls can have been lost.
  EXPECT_THAT(shutdowns_in(5min), SizeIs(30));
  lose_the_exit();
  EXPECT_THAT(shutdowns_in(2min), SizeIs(9));
  EXPECT_THAT(shutdowns_in(1min), IsEmpty());
  EXPECT_TRUE(try_a_pod());
}

// The pod "kept" runs under an executor that the master does not list, and "web" waits.
class ForgottenExecutor : public testing::Test {
 protected:
  ForgottenExecutor() {
    harness_.put_pod(pod_json("web"));
    harness_.offer();
    harness_.poll_master();
  }

  std::vector<Launch> launches() {
    if (!harness_.take<action::ListExecutors>().empty()) harness_.poll_master();
    harness_.pass(1min);
    harness_.offer();
    return harness_.take_launches();
  }

  CoreHarness harness_;
  const Launch kept_ = harness_.settle(pod_json("kept"));
  std::map<mesos::AgentId, mesos::Executor> forgotten_ = std::exchange(harness_.executors, {});
};

TEST_F(ForgottenExecutor, NothingIsLaunchedUntilItsLastPodHasEnded) {
  for (int attempt = 0; attempt < 3; ++attempt) EXPECT_THAT(launches(), IsEmpty());
  EXPECT_THAT(harness_.take<action::ListExecutors>(), IsEmpty());
  EXPECT_TRUE(contains(harness_.place(pod_json("other")), "drain the node"));
  harness_.delete_pod("other");
  harness_.update(kept_, {.state = TaskState::kFinished, .source = "SOURCE_EXECUTOR"});
  EXPECT_THAT(launches(), SizeIs(1));
}

TEST_F(ForgottenExecutor, PodsAreLaunchedOnceAnOfferNamesItAgain) {
  EXPECT_THAT(launches(), IsEmpty());
  harness_.executors = forgotten_;
  harness_.offer();
  EXPECT_THAT(launches(), SizeIs(1));
}

}  // namespace
}  // namespace minion::scheduler
