#include "harness.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

using contract::TaskEndReason;

class ClearingUp : public testing::Test {
 protected:
  void run_and_delete_a_pod() { harness_.end(harness_.settle(pod_json("web"))); }

  void finish_a_pod() {
    const Launch job = harness_.settle(pod_json("job"));
    harness_.show_bound(job, "", "'phase': 'Succeeded'");
    harness_.update(job, {.state = mesos::TaskState::kFinished});
  }

  void end_minion(int wait_status, TaskEndReason last_word = TaskEndReason::kNoPod) {
    if (const auto task = harness_.minion_tasks.find(agent_); task != harness_.minion_tasks.end()) {
      harness_.update(Launch(task->second), {.state = mesos::TaskState::kKilled,
                                             .source = "SOURCE_EXECUTOR",
                                             .data = contract::encode_end_reason(last_word)});
    }
    harness_.executors.clear();
    harness_.poll_master();
    harness_.event(mesos::event::Failure{agent_, mesos::ExecutorId("minion-1"), wait_status});
    harness_.pass(1s);
    harness_.poll_master();
  }

  // Polls and offers for that long, or until a minion has been started.
  bool starts_minion_within(Duration time) {
    for (const TimePoint end = harness_.now() + time; harness_.now() < end;) {
      harness_.pass(2s);
      harness_.poll_master();
      harness_.offer();
      const std::vector<Launch> launches = harness_.take_launches();
      if (launches.empty()) continue;
      harness_.update(launches.front(), {.state = mesos::TaskState::kRunning});
      harness_.poll_master();
      return true;
    }
    return false;
  }

  bool is_shut_down_after(Duration time) {
    harness_.evictions(time);
    return !harness_.take<mesos::call::Shutdown>().empty();
  }

  bool is_marked() { return harness_.nodes["a"]->meta.annotations.contains(kFilesAnnotation); }

  const mesos::AgentId agent_{"a"};
  CoreHarness harness_;
};

TEST_F(ClearingUp, AMinionThatDiesIsReplacedEvenByTheNextScheduler) {
  EXPECT_FALSE(starts_minion_within(1min));
  run_and_delete_a_pod();
  end_minion(9);
  EXPECT_TRUE(starts_minion_within(10s));
  end_minion(9);
  harness_.restart();
  EXPECT_TRUE(starts_minion_within(10s));
}

TEST_F(ClearingUp, AnIdleMinionThatEndsWellIsNotReplaced) {
  run_and_delete_a_pod();
  ASSERT_TRUE(is_shut_down_after(21min));
  EXPECT_TRUE(is_marked());
  end_minion(0, TaskEndReason::kLeftNothing);
  EXPECT_FALSE(is_marked());
  EXPECT_FALSE(starts_minion_within(1min));
  harness_.restart();
  EXPECT_FALSE(starts_minion_within(1min));
}

TEST_F(ClearingUp, AnIdleMinionThatIsKilledAsItEndsIsReplaced) {
  run_and_delete_a_pod();
  ASSERT_TRUE(is_shut_down_after(21min));
  end_minion(9, TaskEndReason::kLeftNothing);
  EXPECT_TRUE(starts_minion_within(10s));
}

// It may not have heard that its last pod was deleted.
TEST_F(ClearingUp, AnIdleMinionThatLeavesFilesIsReplaced) {
  run_and_delete_a_pod();
  ASSERT_TRUE(is_shut_down_after(21min));
  end_minion(0);
  EXPECT_TRUE(starts_minion_within(10s));
}

TEST_F(ClearingUp, AMinionIsNotIdleUntilItsFinishedPodsAreDeleted) {
  finish_a_pod();
  EXPECT_FALSE(is_shut_down_after(2h));
  harness_.pass(19min);
  harness_.delete_pod("job");
  EXPECT_FALSE(is_shut_down_after(19min));
  EXPECT_TRUE(is_shut_down_after(2min));
}

TEST_F(ClearingUp, MinionsThatKeepDyingAreReplacedEverMoreSlowly) {
  run_and_delete_a_pod();
  int starts = 0;
  for (const TimePoint end = harness_.now() + 1h; harness_.now() < end; ++starts) {
    end_minion(9);
    ASSERT_TRUE(starts_minion_within(2h));
  }
  EXPECT_LE(starts, 13);

  harness_.evictions(11min);
  end_minion(9);
  EXPECT_TRUE(starts_minion_within(10s));
}

TEST_F(ClearingUp, ANodeIsMarkedEvenIfItsAgentIsLostJustAfterItsFirstPodIsBound) {
  const Launch web = harness_.run("web");
  harness_.agents.clear();
  harness_.show_bound(web);
  harness_.poll_master();
  EXPECT_TRUE(is_marked());
}

TEST_F(ClearingUp, AnAgentThatReturnsAfterItsNodeWasDeletedGetsAMinion) {
  run_and_delete_a_pod();
  harness_.poll_master();
  const std::vector<mesos::Agent> agents = std::exchange(harness_.agents, {});
  end_minion(9);
  harness_.core().node_changed(harness_.nodes.extract("a").mapped(), nullptr, harness_.now());
  harness_.agents = agents;
  EXPECT_TRUE(starts_minion_within(10s));
}

TEST_F(ClearingUp, AnAgentThatComesBackWithANewIdAfterItsNodeWasDeletedGetsAMinion) {
  run_and_delete_a_pod();
  harness_.poll_master();
  std::vector<mesos::Agent> agents = std::exchange(harness_.agents, {});
  end_minion(9);
  harness_.core().node_changed(harness_.nodes.extract("a").mapped(), nullptr, harness_.now());
  // Its old id is listed for a moment, and then no longer answers.
  harness_.agents = agents;
  harness_.poll_master();
  harness_.agents.front().connected = false;
  harness_.poll_master();
  harness_.poll_master();
  agents.front().id = mesos::AgentId("a-again");
  harness_.agents = agents;
  EXPECT_TRUE(starts_minion_within(10s));
}

}  // namespace
}  // namespace minion::scheduler
