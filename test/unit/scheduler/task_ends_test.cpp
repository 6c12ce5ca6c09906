// The master may tell of a task's end before the executor's update, which alone says why.
#include "harness.h"

namespace minion::scheduler {
namespace {

using mesos::TaskState;
using testing::IsEmpty;
using testing::SizeIs;

// A pod that must not run twice has a task, which has ended on a host port that is in use.
class TaskEnds : public testing::TestWithParam<const char*> {
 protected:
  void hear_from_master() {
    harness_.update(task_,
                    {.state = TaskState::kFailed, .source = "SOURCE_MASTER", .reason = GetParam()});
    answer_reads();
  }

  void answer_reads() {
    for (const action::ReadPod& read : harness_.take<action::ReadPod>()) {
      harness_.core().pod_read(read.pod->meta.uid, harness_.pod("job"), harness_.now());
    }
    harness_.decide();
  }

  CoreHarness harness_;
  const Launch task_ = harness_.run("job", "'restartPolicy': 'Never'");
};

TEST_P(TaskEnds, APodThatNeverRanIsTriedAgain) {
  hear_from_master();
  hear_from_master();
  harness_.update(task_, {.state = TaskState::kFailed,
                          .source = "SOURCE_EXECUTOR",
                          .data = contract::encode_end_reason(contract::TaskEndReason::kPortTaken),
                          .uuid = "end"});
  answer_reads();
  EXPECT_THAT(harness_.take<action::FailPod>(), IsEmpty());
  harness_.pass(1min);
  harness_.offer();
  EXPECT_THAT(harness_.take_launches(), SizeIs(1));
}

TEST_P(TaskEnds, WithoutTheExecutorsUpdateTheMasterIsAskedAgainAndBelieved) {
  hear_from_master();
  harness_.forget_actions();
  harness_.pass(15s);
  EXPECT_EQ(harness_.take<mesos::call::Reconcile>().at(0).tasks.at(0).first, task_.task.id);
  hear_from_master();
  EXPECT_EQ(harness_.take<action::FailPod>().at(0).reason, "MesosTaskLost");
}

TEST_P(TaskEnds, TheWaitBeginsAgainAfterAnotherPartition) {
  hear_from_master();
  harness_.update(task_, {.state = TaskState::kUnreachable, .source = "SOURCE_MASTER"});
  harness_.pass(1min);
  hear_from_master();
  EXPECT_THAT(harness_.take<action::FailPod>(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Reasons, TaskEnds,
                         testing::Values("REASON_AGENT_REREGISTERED", "REASON_RECONCILIATION"));

}  // namespace
}  // namespace minion::scheduler
