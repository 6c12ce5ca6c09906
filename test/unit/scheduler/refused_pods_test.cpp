// A pod that its node refuses holds no task, until the node may have changed its mind.
#include "harness.h"

namespace minion::scheduler {
namespace {

class RefusedPods : public testing::Test {
 protected:
  // The pod must not run twice, and has a start time, which a node gives every pod that it sees.
  void refuse(const std::string& more_spec = "") {
    const std::string spec = "'restartPolicy': 'Never'" + more_spec;
    const Launch task = harness_.run("job", spec);
    harness_.show_bound(task, spec, "'reason': 'Unsupported', 'startTime': '2026-01-01T00:00:00Z'");
    harness_.update(task, {.state = mesos::TaskState::kFailed,
                           .source = "SOURCE_EXECUTOR",
                           .data = contract::encode_end_reason(contract::TaskEndReason::kRefused),
                           .uuid = "end"});
  }

  std::size_t launches_after(Duration wait) {
    for (const action::ReadPod& read : harness_.take<action::ReadPod>()) {
      harness_.core().pod_read(read.pod->meta.uid, harness_.pod("job"), harness_.now());
    }
    harness_.decide();
    harness_.pass(wait);
    harness_.offer();
    EXPECT_THAT(harness_.take<action::FailPod>(), testing::IsEmpty());
    return harness_.take_launches().size();
  }

  CoreHarness harness_;
};

TEST_F(RefusedPods, WaitWithoutATaskAndAreNotFailed) {
  refuse();
  EXPECT_EQ(launches_after(1min), 0);
  EXPECT_EQ(launches_after(2h), 0);
}

TEST_F(RefusedPods, GetATaskAtTheirDeadlineSoThatTheNodeCanFailThem) {
  refuse(", 'activeDeadlineSeconds': 100");
  EXPECT_EQ(launches_after(1min), 0);
  EXPECT_EQ(launches_after(1min), 1);
}

TEST_F(RefusedPods, AreNotFailedWhileTheyWaitForRoomToBeTriedAgain) {
  refuse(", 'activeDeadlineSeconds': 10");
  harness_.held_by_others[harness_.agents.at(0).id] = harness_.agents.at(0).resources;
  EXPECT_EQ(launches_after(1min), 0);
  EXPECT_EQ(launches_after(10min), 0);
  harness_.held_by_others.clear();
  EXPECT_EQ(launches_after(1min), 1);
}

TEST_F(RefusedPods, PreemptNoOther) {
  EXPECT_TRUE(decode_pod(pod_json("a")).may_preempt);
  EXPECT_FALSE(decode_pod(pod_json("a", "'hostUsers': false")).may_preempt);
}

}  // namespace
}  // namespace minion::scheduler
