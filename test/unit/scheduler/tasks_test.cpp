#include "common/contract/task_gone.h"
#include "harness.h"

namespace minion::scheduler {
namespace {

namespace call = mesos::call;
using mesos::TaskState;
using test::contains;
using testing::IsEmpty;
using testing::SizeIs;

class Tasks : public testing::Test {
 protected:
  Launch launch(const std::string& spec = "") {
    harness_.put_pod(pod_json("web", spec));
    harness_.offer();
    return harness_.take_launches().at(0);
  }

  void start(const Launch& task) {
    harness_.update(task, {.state = TaskState::kStarting, .data = task.task.data, .uuid = "u"});
  }

  void answer_read(const PodPointer& fresh) {
    ASSERT_THAT(harness_.take<action::ReadPod>(), SizeIs(1));
    harness_.core().pod_read(kube::Uid("web"), fresh, harness_.now());
    harness_.decide();
  }

  std::vector<Launch> launches_after(Duration time) {
    harness_.pass(time);
    harness_.offer();
    return harness_.take_launches();
  }

  CoreHarness harness_{{agent("a"), agent("b")}};
};

TEST_F(Tasks, ThePodIsBoundOnStartingAndOnlyThenIsTheUpdateAcknowledged) {
  const Launch task = launch(container("'ports': [{'name': 'http', 'containerPort': 80}]"));
  EXPECT_THAT(harness_.take<action::Bind>(), IsEmpty());
  start(task);
  start(task);
  auto binds = harness_.take<action::Bind>();
  ASSERT_THAT(binds, SizeIs(1));
  EXPECT_EQ(binds[0].node, "a");
  EXPECT_EQ(binds[0].annotations["k8s.mesosphere.io/taskId"], task.task.id.str());
  EXPECT_EQ(binds[0].annotations["k8s.mesosphere.io/executorId"], "minion-1");
  EXPECT_EQ(binds[0].annotations["k8s.mesosphere.io/port_TCP_80"], "31000");
  EXPECT_EQ(binds[0].annotations["k8s.mesosphere.io/portName_TCP_http"], "31000");
  EXPECT_THAT(harness_.take<call::Acknowledge>(), IsEmpty());

  harness_.core().bind_ended(task.task.id, {}, harness_.now());
  harness_.decide();
  EXPECT_EQ(harness_.take<call::Acknowledge>().at(0).uuid, "u");
}

TEST_F(Tasks, APodThatLosesItsAnnotationsGetsThemBackAndKeepsItsTask) {
  const Launch task = harness_.run("web");
  harness_.forget_actions();
  harness_.put_pod(pod_json("web", "'nodeName': 'a'"));
  EXPECT_EQ(harness_.take<action::Bind>().at(0).task, task.task.id);

  harness_.restart();
  harness_.update(task, {.state = TaskState::kRunning});
  harness_.pass(10min);
  EXPECT_THAT(harness_.take<call::Kill>(), IsEmpty());
}

TEST_F(Tasks, ARefusedBindingIsAcknowledgedAndKilledAndThePodTriedAgain) {
  const Launch task = launch();
  start(task);
  harness_.core().bind_ended(task.task.id, fail("a webhook says no"), harness_.now());
  harness_.decide();
  EXPECT_THAT(harness_.take<call::Acknowledge>(), SizeIs(1));
  EXPECT_THAT(harness_.take<call::Kill>(), SizeIs(1));
  EXPECT_THAT(launches_after(2s), IsEmpty());

  harness_.update(task, {.state = TaskState::kKilled});
  EXPECT_TRUE(contains(harness_.last_warning("web"), "a webhook says no"));
  EXPECT_THAT(launches_after(2s), SizeIs(1));
}

TEST_F(Tasks, ASchedulerThatDiesBeforeBindingIsToldAgainAndBinds) {
  const Launch task = launch();
  harness_.restart();
  harness_.update(task, {.state = TaskState::kStarting, .reason = "REASON_RECONCILIATION"});
  EXPECT_THAT(launches_after(1s), IsEmpty());
  start(task);
  EXPECT_EQ(harness_.take<action::Bind>().at(0).task, task.task.id);
  EXPECT_THAT(harness_.take<call::Kill>(), IsEmpty());
}

TEST_F(Tasks, ARestartAsksAfterEachTaskUntilAnsweredAndHarmsNone) {
  const Launch task = harness_.run("web");
  harness_.restart();
  EXPECT_THAT(launches_after(10min), IsEmpty());
  EXPECT_GT(harness_.take<call::Reconcile>().size(), 4U);

  harness_.update(task, {.state = TaskState::kRunning});
  harness_.pass(1min);
  EXPECT_THAT(harness_.take<call::Reconcile>(), IsEmpty());
  EXPECT_THAT(harness_.take<call::Kill>(), IsEmpty());
  EXPECT_THAT(harness_.take<action::ReadPod>(), IsEmpty());
  EXPECT_THAT(harness_.take<action::Bind>(), IsEmpty());
}

TEST_F(Tasks, OneThatNeverReportsIsReconciledAndReplacedUnderANewId) {
  const Launch task = launch();
  harness_.forget_actions();
  harness_.pass(10s);
  std::vector<mesos::TaskId> asked;
  for (const call::Reconcile& each : harness_.take<call::Reconcile>()) {
    for (const auto& [id, agent_id] : each.tasks) asked.push_back(id);
  }
  EXPECT_THAT(asked, testing::Contains(task.task.id));
  harness_.update(task, {.state = TaskState::kGone, .reason = "REASON_RECONCILIATION"});
  EXPECT_EQ(harness_.take<call::Decline>().at(0).offers.at(0), task.placement.offer);
  EXPECT_NE(launches_after(2s).at(0).task.id, task.task.id);
}

TEST_F(Tasks, OneThatStaysStagingIsKilled) {
  const Launch task = launch();
  harness_.update(task, {.state = TaskState::kStaging});
  harness_.pass(4min);
  EXPECT_THAT(harness_.take<call::Kill>(), IsEmpty());
  harness_.pass(1min);
  EXPECT_THAT(harness_.take<call::Kill>(), SizeIs(2)) << "with the minion task";
}

TEST_F(Tasks, ThatOfADeletedPodIsKilledUntilItEndsAndThePodNeverReturns) {
  const Launch task = harness_.run("web");
  harness_.delete_pod("web");
  harness_.pass(12s);
  EXPECT_THAT(harness_.take<call::Kill>(), SizeIs(2));
  harness_.update(task, {.state = TaskState::kKilled, .uuid = "end"});
  EXPECT_THAT(harness_.take<call::Acknowledge>(), SizeIs(1));
  EXPECT_THAT(launches_after(10min), IsEmpty());
  EXPECT_THAT(harness_.take<call::Kill>(), IsEmpty());
}

TEST_F(Tasks, OneThatReturnsFromUnreachableIsKeptIfItsPodExists) {
  const Launch task = harness_.run("web");
  harness_.update(task, {.state = TaskState::kUnreachable});
  EXPECT_THAT(launches_after(1min), IsEmpty());
  harness_.update(task, {.state = TaskState::kRunning});
  EXPECT_THAT(harness_.take<call::Kill>(), IsEmpty());
  EXPECT_THAT(harness_.take<action::ReadPod>(), IsEmpty());
}

TEST_F(Tasks, OneThatReturnsFromUnreachableIsKilledIfItsPodIsGone) {
  const Launch task = harness_.run("web");
  harness_.update(task, {.state = TaskState::kUnreachable});
  harness_.delete_pod("web");
  harness_.forget_actions();
  harness_.update(task, {.state = TaskState::kRunning});
  EXPECT_THAT(harness_.take<call::Kill>(), SizeIs(1));
}

TEST_F(Tasks, OneThatAMasterWithoutARegistryDoesNotKnowIsAskedAfterWhenItsAgentComes) {
  const Launch task = harness_.run("web", "'restartPolicy': 'Never'");
  const auto agents = std::exchange(harness_.agents, {});
  harness_.restart();
  harness_.update(task, {.state = TaskState::kUnknown});
  harness_.pass(1min);
  EXPECT_THAT(harness_.take<action::ReadPod>(), IsEmpty());

  harness_.forget_actions();
  harness_.agents = agents;
  harness_.poll_master();
  EXPECT_EQ(harness_.take<call::Reconcile>().back().tasks.at(0).first, task.task.id);
}

TEST_F(Tasks, OneThatReturnsAfterItWasReplacedIsKilledAndNeverBound) {
  const Launch first = launch();
  harness_.update(first, {.state = TaskState::kUnreachable});
  ASSERT_THAT(launches_after(2s), SizeIs(1));
  start(first);
  EXPECT_EQ(harness_.take<call::Kill>().at(0).task, first.task.id);
  EXPECT_THAT(harness_.take<action::Bind>(), IsEmpty());
}

TEST_F(Tasks, ABoundPodThatLosesItsTaskGetsAnotherOnTheSameNodeEvenIfCordoned) {
  const Launch task = harness_.run("web");
  harness_.show_bound(task, "", "'conditions': [{'type': 'Ready', 'status': 'True'}]");
  harness_.change_node("a", [](Node& node) { node.cordoned = true; });
  harness_.update(task, {.state = TaskState::kFailed, .reason = "REASON_EXECUTOR_TERMINATED"});
  EXPECT_THAT(launches_after(1s), IsEmpty());
  answer_read(harness_.pod("web"));
  EXPECT_EQ(harness_.take<action::SetConditionFalse>().at(0).type, "Ready");
  EXPECT_EQ(launches_after(1s).at(0).placement.node_name, "a");

  // The watch still shows the old task's id, which must not unseat the new task.
  harness_.show_bound(task);
  EXPECT_THAT(harness_.take<call::Kill>(), IsEmpty());
}

TEST_F(Tasks, APodThatLosesItsTaskKeepsItsRoomFromThoseThatWait) {
  const std::string on_a = requests("7") + ", 'nodeSelector': {'kubernetes.io/hostname': 'a'}";
  const Launch lost = harness_.settle(pod_json("web", on_a));
  harness_.place(pod_json("waiting", on_a));
  harness_.update(lost, {.state = TaskState::kFailed, .reason = "REASON_EXECUTOR_TERMINATED"});
  EXPECT_THAT(launches_after(0s), IsEmpty());
  answer_read(harness_.pod("web"));
  EXPECT_THAT(launches_after(0s), IsEmpty());
  EXPECT_EQ(launches_after(2s).at(0).placement.pod_name, "web");
}

TEST_F(Tasks, APodThatTheExecutorFinishedGetsNoOtherThoughTheWatchLags) {
  const Launch task = harness_.run("web");
  harness_.update(task, {.state = TaskState::kFinished,
                         .data = contract::encode_end_reason(contract::TaskEndReason::kPodEnded)});
  Pod fresh = *harness_.pod("web");
  fresh.status.phase = kube::Phase::kSucceeded;
  answer_read(std::make_shared<const Pod>(fresh));
  EXPECT_THAT(launches_after(10min), IsEmpty());
  EXPECT_THAT(harness_.take<action::FailPod>(), IsEmpty());
}

TEST_F(Tasks, APodThatMustNotRunTwiceIsFailed) {
  const Launch task = harness_.run("web", "'restartPolicy': 'Never'");
  harness_.update(task, {.state = TaskState::kFailed, .message = "out of memory"});
  answer_read(harness_.pod("web"));
  EXPECT_TRUE(contains(harness_.take<action::FailPod>().at(0).message, "out of memory"));
  EXPECT_THAT(launches_after(1min), IsEmpty());
}

TEST_F(Tasks, APresetNodeNameThatCannotBeMetFailsThePodInTimeWithTheReason) {
  harness_.put_pod(pod_json("web", requests("64") + ", 'nodeName': 'b'"));
  answer_read(harness_.pod("web"));
  harness_.pass(5min - 1s);
  EXPECT_THAT(harness_.take<action::FailPod>(), IsEmpty());
  harness_.pass(1s);
  EXPECT_TRUE(contains(harness_.take<action::FailPod>().at(0).message, "needs 64 of CPU"));
}

TEST_F(Tasks, ATerminatingPodIsDeletedOnlyOnceItsTaskIsGone) {
  const Launch task = harness_.run("web");
  harness_.put_pod(
      pod_json("web", "'nodeName': 'a'", "'deletionTimestamp': '2026-01-01T00:00:00Z'"));
  harness_.pass(1min);
  EXPECT_THAT(harness_.take<action::DeletePod>(), IsEmpty());
  EXPECT_THAT(harness_.take<call::Kill>(), IsEmpty());
  harness_.update(task, {.state = TaskState::kGone});
  EXPECT_THAT(harness_.take<action::DeletePod>(), SizeIs(1));
}

TEST_F(Tasks, AMirrorPodGetsNoneAndIsDeletedOnceTheMasterConfirmsItsExecutorGone) {
  const Launch task = harness_.run("web");
  harness_.put_pod(
      pod_json("mirror", "'nodeName': 'a'", "'annotations': {'kubernetes.io/config.mirror': 'x'}"));
  harness_.poll_master();
  harness_.event(mesos::event::Failure{mesos::AgentId("a"), mesos::ExecutorId("minion-1")});
  EXPECT_THAT(harness_.take<action::ReadPod>(), IsEmpty());

  harness_.executors.clear();
  harness_.agents[0].connected = false;
  harness_.poll_master();
  EXPECT_THAT(harness_.take<action::DeletePod>(), IsEmpty());
  harness_.agents[0].connected = true;
  harness_.poll_master();
  EXPECT_THAT(harness_.take<action::DeletePod>(), IsEmpty()) << "a pod's task still runs";
  harness_.update(task, {.state = TaskState::kFailed, .reason = "REASON_EXECUTOR_TERMINATED"});
  harness_.poll_master();
  EXPECT_EQ(harness_.take<action::DeletePod>().at(0).pod->meta.name, "mirror");
}

TEST_F(Tasks, AnUnfitAgentIsTaintedAndSparedForAWhile) {
  const Launch task = launch();
  harness_.update(task,
                  {.state = TaskState::kFailed,
                   .message = "Docker does not answer",
                   .data = contract::encode_end_reason(contract::TaskEndReason::kAgentUnfit)});
  EXPECT_THAT(harness_.plan("a").taints, testing::ElementsAre("k8s.mesosphere.io/unfit"));
  EXPECT_EQ(harness_.last_warning("a"), "Docker does not answer");
  EXPECT_EQ(launches_after(2s).at(0).placement.node_name, "b");
  harness_.pass(10s);
  EXPECT_THAT(harness_.plan("a").taints, IsEmpty());
}

TEST_F(Tasks, AFailedFetchOfAnOldExecutorBringsTheCurrentOne) {
  harness_.executors[mesos::AgentId("a")] = {mesos::ExecutorId("old")};
  harness_.poll_master();
  const Launch task = launch();
  harness_.executors.clear();
  harness_.update(task, {.state = TaskState::kFailed, .reason = "REASON_CONTAINER_LAUNCH_FAILED"});
  EXPECT_THAT(harness_.plan("a").taints, IsEmpty());
  harness_.pass(2s);
  harness_.offer();
  EXPECT_EQ(harness_.take<call::Accept>().at(0).executor.id.str(), "minion-1");
}

TEST_F(Tasks, FailedLaunchesBackOffAsThePodsAnnotationsSay) {
  harness_.put_pod(pod_json("web", "",
                            "'annotations': {'k8s.mesosphere.io/initialBackoff': '20s', "
                            "'k8s.mesosphere.io/maxBackoff': '40s'}"));
  Launch task = launches_after(0s).at(0);
  // Each wait is shortened at random by up to a half.
  for (const Duration longest : {20s, 40s, 40s, 40s}) {
    harness_.update(task, {.state = TaskState::kDropped});
    ASSERT_THAT(launches_after(longest / 2 - 1ms), IsEmpty());
    task = launches_after(longest / 2 + 1ms).at(0);
  }
}

class DelayedLaunch : public Tasks {
 protected:
  void SetUp() override {
    harness_.update(task_, {.state = TaskState::kUnreachable});
    harness_.forget_actions();
    harness_.update(task_, {.state = TaskState::kStarting,
                            .source = "SOURCE_EXECUTOR",
                            .data = task_.task.data,
                            .uuid = "u",
                            .executor = mesos::ExecutorId("minion-1")});
    ASSERT_THAT(harness_.take<action::Bind>(), IsEmpty());
    ASSERT_THAT(harness_.take<call::Reconcile>(), SizeIs(1));
  }

  void master_says(TaskState state) {
    harness_.update(task_,
                    {.state = state, .source = "SOURCE_MASTER", .reason = "REASON_RECONCILIATION"});
  }

  const Launch task_ = launch();
};

TEST_F(DelayedLaunch, IsBoundOnceTheMasterHasSaidThatItKnowsTheTask) {
  harness_.pass(10s);
  EXPECT_THAT(harness_.take<call::Reconcile>(), SizeIs(1));
  master_says(TaskState::kStarting);
  EXPECT_THAT(harness_.take<action::Bind>(), SizeIs(1));
}

TEST_F(DelayedLaunch, IsEndedThroughItsExecutorIfTheMasterDoesNotKnowIt) {
  master_says(TaskState::kGone);
  EXPECT_THAT(harness_.take<action::Bind>(), IsEmpty());
  EXPECT_EQ(contract::decode_task_gone(harness_.take<call::Message>().at(0).data), task_.task.id);
  EXPECT_THAT(harness_.take<call::Acknowledge>(), SizeIs(1));
  EXPECT_THAT(launches_after(1min), SizeIs(1));
}

TEST_F(Tasks, ANewAgentOrAChangeToThePodCutsItsBackoffShort) {
  const std::string slow = "'annotations': {'k8s.mesosphere.io/initialBackoff': '1h'}";
  harness_.put_pod(pod_json("web", "", slow));
  harness_.update(launches_after(0s).at(0), {.state = TaskState::kDropped});
  ASSERT_THAT(launches_after(1min), IsEmpty());
  harness_.agents.push_back(agent("c"));
  harness_.poll_master();
  harness_.update(launches_after(1s).at(0), {.state = TaskState::kDropped});
  ASSERT_THAT(launches_after(1min), IsEmpty());
  harness_.put_pod(pod_json("web", "", slow + ", 'labels': {'mended': 'yes'}"));
  EXPECT_THAT(launches_after(1s), SizeIs(1));
}

TEST_F(Tasks, APodThatARestoreOfEtcdUnbindsLosesItsTaskAndThenGetsAnother) {
  const Launch first = harness_.run("web");
  harness_.put_pod(pod_json("web"));
  EXPECT_THAT(launches_after(3s), IsEmpty());
  ASSERT_THAT(harness_.take<call::Kill>(), SizeIs(1));
  harness_.update(first, {.state = TaskState::kKilled});
  EXPECT_THAT(launches_after(2s), SizeIs(1));
}

TEST_F(Tasks, APodThatARestoreOfEtcdUnbindsIsNotFailedThoughItsNodeSeesThatFirst) {
  const Launch first = harness_.run("web");
  harness_.update(first, {.state = TaskState::kKilled,
                          .data = contract::encode_end_reason(contract::TaskEndReason::kPodEnded)});
  answer_read(std::make_shared<const Pod>(decode_pod(pod_json("web"))));
  EXPECT_THAT(harness_.take<action::FailPod>(), IsEmpty());
  EXPECT_THAT(launches_after(1s), IsEmpty());
  harness_.put_pod(pod_json("web"));
  EXPECT_THAT(launches_after(2s), SizeIs(1));
}

TEST_F(Tasks, AnAnnotationCopiedFromAnotherPodIsIgnored) {
  const Launch original = harness_.run("original");
  const std::string copied =
      "'annotations': {'k8s.mesosphere.io/taskId': '" + original.task.id.str() + "'}";
  EXPECT_EQ(harness_.place(pod_json("copy", "'nodeName': 'b'", copied)), "b");
  harness_.delete_pod("copy");
  EXPECT_NE(harness_.take<call::Kill>().at(0).task, original.task.id);
}

}  // namespace
}  // namespace minion::scheduler
