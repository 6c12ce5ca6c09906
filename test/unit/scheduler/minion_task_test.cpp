#include "harness.h"

namespace minion::scheduler {
namespace {

using mesos::TaskState;
using testing::IsEmpty;
using testing::SizeIs;

class MinionTask : public testing::Test {
 protected:
  std::vector<mesos::call::Accept> accepts(Duration after = 3s) {
    harness_.pass(after);
    harness_.poll_master();
    harness_.offer();
    return harness_.take<mesos::call::Accept>();
  }
  Launch minion() const { return harness_.minion_tasks.at(mesos::AgentId("a")); }

  CoreHarness harness_;
};

TEST_F(MinionTask, ComesFirstWithANewExecutorAndIsPaidForOutOfItsResources) {
  harness_.put_pod(pod_json("one"));
  const mesos::call::Accept first = accepts().at(0);
  ASSERT_THAT(first.tasks, SizeIs(2));
  EXPECT_TRUE(contract::is_minion_task(first.tasks[0].id));
  EXPECT_TRUE(first.tasks[0].unlimited && first.tasks[1].unlimited);
  mesos::Amounts sum = first.executor.resources.total();
  sum += first.tasks[0].resources.total();
  EXPECT_EQ(sum, (mesos::Amounts{Millicpu(250), mebibytes(64)}));

  harness_.put_pod(pod_json("two"));
  EXPECT_THAT(accepts().at(0).tasks, SizeIs(1));
}

TEST_F(MinionTask, LeavesTheSmallestExecutorSomeCpu) {
  Settings settings = test_settings();
  settings.executor.size.cpu = Millicpu(10);
  harness_.restart(settings);
  harness_.put_pod(pod_json("one"));
  EXPECT_EQ(accepts().at(0).executor.resources.total().cpu, Millicpu(10));
}

TEST_F(MinionTask, IsKeptByTheNextSchedulerAndKeepsNoMinionFromIdlingOut) {
  const Launch pod = harness_.run("web");
  harness_.end(pod);
  harness_.restart();
  harness_.update(minion(), {.state = TaskState::kRunning, .reason = "REASON_RECONCILIATION"});
  EXPECT_THAT(accepts(19min), IsEmpty());
  EXPECT_THAT(harness_.take<mesos::call::Shutdown>(), IsEmpty());
  EXPECT_THAT(accepts(2min), IsEmpty());
  EXPECT_THAT(harness_.take<mesos::call::Shutdown>(), SizeIs(1));
  EXPECT_THAT(harness_.take<mesos::call::Kill>(), IsEmpty());
}

TEST_F(MinionTask, IsReplacedIfItIsKilledButNotIfAnOldMinionFinishesIt) {
  harness_.run("web");
  harness_.update(minion(), {.state = TaskState::kKilled, .source = "SOURCE_EXECUTOR"});
  ASSERT_THAT(accepts().at(0).tasks, SizeIs(1));
  EXPECT_THAT(accepts(), IsEmpty());
  harness_.update(minion(), {.state = TaskState::kFinished, .source = "SOURCE_EXECUTOR"});
  EXPECT_THAT(accepts(10min), IsEmpty());
}

TEST_F(MinionTask, IsNotReplacedOnceItsIdleExecutorHasBeenShutDown) {
  harness_.end(harness_.run("web"));
  EXPECT_THAT(accepts(21min), IsEmpty());
  harness_.executors.clear();
  harness_.event(mesos::event::Failure{mesos::AgentId("a"), mesos::ExecutorId("minion-1")});
  EXPECT_THAT(accepts(), IsEmpty());
}

}  // namespace
}  // namespace minion::scheduler
