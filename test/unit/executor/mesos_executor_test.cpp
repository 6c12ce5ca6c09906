#include "executor/mesos/mesos_executor.h"

#include "common/base/process.h"
#include "common/contract/task.h"
#include "common/contract/task_gone.h"
#include "fake_node.h"

namespace minion::executor {
namespace {

using testing::ElementsAre;
using enum mesos::TaskState;

class UnderMesos : public OnFakeMachine {
 protected:
  UnderMesos() { start(); }

  // Kills the executor, if one runs, and starts the next.
  void start() {
    executor_.reset();
    loop_.emplace(timeline_, ++starts_);
    executor_ = machine_.start_executor(*loop_, [this](int code) { exit_code_ = code; });
    pass(100ms);
  }

  void launch(const std::string& pod) {
    const contract::Placement placement{.pod_uid = uid_of(pod),
                                        .node_name = "n1",
                                        .node_ip = "10.0.0.1",
                                        .ports = {{.container_port = 80, .host_port = 31000}}};
    agent_.tell(mesos::to_executor::Launch{
        {task_of(pod), pod, mesos::AgentId("agent"), encode_placement(placement)}});
    pass(1s);
  }

  void run_pod(const std::string& spec = kOneContainer) {
    launch("a");
    bind_pod("a", spec);
    pass(1s);
  }

  std::vector<mesos::TaskState> states() const {
    std::vector<mesos::TaskState> all;
    for (const mesos::TaskStatus& update : agent_.updates) all.push_back(update.state);
    return all;
  }
  std::optional<contract::TaskEndReason> ending() const {
    return contract::decode_end_reason(agent_.updates.back().data);
  }

  std::uint64_t starts_ = 0;
  std::optional<int> exit_code_;
  std::optional<fakes::SimulatedLoop> loop_;
  std::unique_ptr<Daemon> executor_;
};

TEST_F(UnderMesos, ATaskFollowsItsPodFromLaunchToEnd) {
  launch("a");
  EXPECT_THAT(states(), ElementsAre(kStarting));
  EXPECT_TRUE(engine_.containers().empty());
  bind_pod("a", std::string(R"("restartPolicy": "Never", )") + kOneContainer);
  pass(1s);
  EXPECT_THAT(states(), ElementsAre(kStarting, kRunning));
  engine_.exit(running_id("a"), 0);
  pass(1s);
  EXPECT_THAT(states(), ElementsAre(kStarting, kRunning, kFinished));
  EXPECT_EQ(ending(), contract::TaskEndReason::kPodEnded);
  EXPECT_EQ(exit_code_, std::nullopt);
}

TEST_F(UnderMesos, TheMinionTaskDoesNotKeepAnExecutorThatHasBecomeUnfit) {
  agent_.tell(mesos::to_executor::Launch{
      {mesos::TaskId("minion.1"), "minion", mesos::AgentId("agent"),
       contract::encode_placement({.node_name = "n1", .node_ip = "10.0.0.1"})}});
  pass(1h);
  EXPECT_THAT(states(), ElementsAre(kRunning));
  api_.reachable = false;
  start();
  launch("a");
  pass(2min);
  EXPECT_THAT(states(), ElementsAre(kRunning, kFailed, kKilled));
  EXPECT_EQ(exit_code_, kExitMisconfigured);
}

class AtAShutdown : public UnderMesos {
 protected:
  AtAShutdown() {
    agent_.tell(mesos::to_executor::Launch{
        {mesos::TaskId("minion.1"), "minion", mesos::AgentId("agent"),
         contract::encode_placement({.node_name = "n1", .node_ip = "10.0.0.1"})}});
    run_pod();
  }

  std::optional<contract::TaskEndReason> last_word() {
    executor_->stop();
    pass(1min);
    for (const mesos::TaskStatus& update : agent_.updates) {
      if (contract::is_minion_task(update.task) && update.state == kKilled) {
        return contract::decode_end_reason(update.data);
      }
    }
    return std::nullopt;
  }
};

TEST_F(AtAShutdown, AMinionWhosePodsAreGoneSaysThatItLeftNothing) {
  api_.remove("pods", "a");
  pass(10s);
  EXPECT_EQ(last_word(), contract::TaskEndReason::kLeftNothing);
}

TEST_F(AtAShutdown, AMinionThatKeepsAPodsLogsDoesNot) {
  EXPECT_EQ(last_word(), contract::TaskEndReason::kNoPod);
}

TEST_F(UnderMesos, APodWithoutItsTaskDoesNotRunAndATaskWithoutItsPodFails) {
  launch("a");
  bind_pod("b");
  pass(machine_.options.launch_grace - 5s);
  EXPECT_THAT(states(), ElementsAre(kStarting));
  pass(10s);
  EXPECT_THAT(states(), ElementsAre(kStarting, kFailed));
  EXPECT_EQ(ending(), contract::TaskEndReason::kNoPod);
  EXPECT_TRUE(engine_.containers().empty());
}

TEST_F(UnderMesos, AKillDeletesThePodBeforeTheTaskEnds) {
  engine_.containers_ignore_signals = true;
  run_pod();
  agent_.tell(mesos::to_executor::Kill{task_of("a")});
  pass(29s);
  EXPECT_TRUE(api_.find("pods", "a")["metadata"]["deletionTimestamp"]);
  EXPECT_THAT(states(), ElementsAre(kStarting, kRunning));
  pass(2s);
  EXPECT_FALSE(exists("a"));
  EXPECT_THAT(states(), ElementsAre(kStarting, kRunning, kKilled));
}

TEST_F(UnderMesos, ANewExecutorKeepsThePodAndResendsWhatWasNotAcknowledged) {
  launch("a");
  agent_.acknowledges = false;
  bind_pod("a");
  pass(1s);
  const ContainerId container = running_id("a");
  agent_.acknowledges = true;
  start();
  pass(1min);
  EXPECT_EQ(running_id("a"), container);
  ASSERT_THAT(states(), ElementsAre(kStarting, kRunning, kRunning));
  EXPECT_EQ(agent_.updates[1].uuid, agent_.updates[2].uuid);
}

TEST_F(UnderMesos, ANewExecutorRestartsACrashedContainerWithoutTheApiServer) {
  run_pod();
  api_.reachable = false;
  executor_.reset();
  engine_.exit(running_id("a"), 1);
  start();
  pass(4s);
  EXPECT_THAT(running(), ElementsAre());
  pass(2s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
}

TEST_F(UnderMesos, ATakenHostPortEndsTheTaskAndLeavesThePod) {
  engine_.ports_in_use = {31000};
  run_pod();
  pass(10s);
  EXPECT_THAT(states(), ElementsAre(kStarting, kFailed));
  EXPECT_EQ(ending(), contract::TaskEndReason::kPortTaken);
  EXPECT_EQ(stored_status("a").phase, kube::Phase::kPending);
}

TEST_F(UnderMesos, ATaskThatIsGoneEndsUnlessItsPodRuns) {
  run_pod();
  launch("b");
  for (const char* pod : {"a", "b"}) {
    agent_.tell(mesos::to_executor::Message{contract::encode_task_gone(task_of(pod))});
  }
  pass(1min);
  EXPECT_THAT(states(), ElementsAre(kStarting, kRunning, kStarting, kKilled));
  EXPECT_EQ(agent_.updates.back().task, task_of("b"));
  EXPECT_EQ(ending(), contract::TaskEndReason::kNoPod);
  EXPECT_FALSE(exit_code_);
}

TEST_F(UnderMesos, AnExecutorWhoseMinionTaskIsGoneExitsOnceItHasNoOther) {
  const mesos::TaskId minion("minion.1");
  agent_.tell(mesos::to_executor::Launch{
      {minion, "minion", mesos::AgentId("agent"),
       contract::encode_placement({.node_name = "n1", .node_ip = "10.0.0.1"})}});
  launch("a");
  agent_.tell(mesos::to_executor::Message{contract::encode_task_gone(minion)});
  pass(1min);
  EXPECT_FALSE(exit_code_);
  pass(5min);
  EXPECT_EQ(exit_code_, 0);
}

TEST_F(UnderMesos, AnExecutorThatCanRunNothingSaysWhyAndExits) {
  engine_.hang(1h);
  pass(1s);
  launch("a");
  EXPECT_THAT(executor_->report().problems, ElementsAre("the container runtime does not answer"));
  pass(15s);
  ASSERT_THAT(states(), ElementsAre(kFailed));
  EXPECT_EQ(agent_.updates[0].message, "the container runtime does not answer");
  EXPECT_EQ(ending(), contract::TaskEndReason::kAgentUnfit);
  EXPECT_EQ(exit_code_, kExitMisconfigured);
}

TEST_F(UnderMesos, AShutdownKeepsItsDeadlineThroughARestart) {
  engine_.containers_ignore_signals = true;
  run_pod(std::string(R"("terminationGracePeriodSeconds": 600, )") + kOneContainer);
  agent_.tell(mesos::to_executor::Shutdown{});
  pass(20s);
  start();
  pass(9s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  pass(2s);
  EXPECT_EQ(stored_status("a").reason, "Terminated");
  EXPECT_EQ(states().back(), kKilled);
  EXPECT_EQ(exit_code_, 0);
}

TEST_F(UnderMesos, AShutdownThatCannotFinishSaysSoInItsExitCode) {
  run_pod();
  engine_.hang(1h);
  agent_.tell(mesos::to_executor::Shutdown{});
  pass(fakes::Machine::kShutdownGrace - 1s);
  EXPECT_EQ(exit_code_, kExitUnfinished);
}

TEST_F(UnderMesos, PodsOutlastTheAgentUntilItsRecoveryTimeout) {
  run_pod();
  agent_.drop_subscription();
  agent_.reachable = false;
  pass(14min);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  pass(2min);
  EXPECT_THAT(running(), ElementsAre());
  EXPECT_EQ(exit_code_, 0);
}

}  // namespace
}  // namespace minion::executor
