// Launches that end an executor, and agents that drop launches.
#include "harness.h"

namespace minion::scheduler {
namespace {

using mesos::TaskState;
using test::contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

// The pod "neighbour" runs on the only agent.
class FailedLaunches : public testing::Test {
 protected:
  std::vector<Launch> launches(Duration after = 2s) {
    for (const action::ReadPod& read : harness_.take<action::ReadPod>()) {
      harness_.core().pod_read(read.pod->meta.uid, harness_.pod(read.pod->meta.name),
                               harness_.now());
    }
    harness_.poll_master();
    harness_.pass(after);
    harness_.offer();
    return harness_.take_launches();
  }

  void end_executor(const std::vector<Launch>& tasks) {
    harness_.executors.clear();
    for (const Launch& task : tasks) {
      harness_.update(task, {.state = TaskState::kGone,
                             .message = "Failed to update 'cpu.cfs_quota_us': Invalid argument",
                             .source = "SOURCE_AGENT",
                             .reason = "REASON_CONTAINER_UPDATE_FAILED"});
    }
  }

  // Mesos ends the minion whenever the pod "bad" is launched. Returns how often that was.
  int run_for(Duration time) {
    int ended = 0;
    for (const TimePoint end = harness_.now() + time; harness_.now() < end;) {
      std::vector<Launch> tasks = launches();
      // A minion that only clears up has no pod to bind.
      std::erase_if(tasks, [](auto& each) { return each.placement.pod_name.empty(); });
      running_.insert(running_.end(), tasks.begin(), tasks.end());
      if (std::ranges::any_of(tasks, [](auto& each) { return each.placement.pod_name == "bad"; })) {
        end_executor(std::exchange(running_, {}));
        ++ended;
        continue;
      }
      for (const Launch& task : tasks) harness_.bind(task, pod_json(task.placement.pod_name));
    }
    return ended;
  }

  std::vector<std::string> running_pods() const {
    std::vector<std::string> names;
    for (const Launch& task : running_) names.push_back(task.placement.pod_name);
    return names;
  }

  CoreHarness harness_;
  std::vector<Launch> running_{harness_.settle(pod_json("neighbour"))};
};

TEST_F(FailedLaunches, ThePodWaitsUntilItsNeighbourIsBackAndAfterASecondFailureForGood) {
  harness_.put_pod(pod_json("bad"));
  EXPECT_EQ(run_for(2min), 1);
  EXPECT_THAT(running_pods(), ElementsAre("neighbour"));
  EXPECT_EQ(run_for(1h), 1);
  EXPECT_THAT(running_pods(), ElementsAre("neighbour"));
  EXPECT_TRUE(contains(harness_.last_warning("bad"), "twice ended a minion"));
  EXPECT_TRUE(contains(harness_.last_warning("bad"), "cpu.cfs_quota_us"));
}

TEST_F(FailedLaunches, TheOtherPodsOfThatLaunchRunInTheEnd) {
  for (const char* name : {"bad", "innocent"}) harness_.put_pod(pod_json(name));
  EXPECT_EQ(run_for(10min), 2);
  EXPECT_THAT(running_pods(), UnorderedElementsAre("neighbour", "innocent"));
}

TEST_F(FailedLaunches, APodThatIsLaunchedNoMorePreemptsNothing) {
  harness_.put_pod(pod_json("bad", "'priority': 10"));
  ASSERT_EQ(run_for(10min), 2);
  harness_.settle(pod_json("filler", requests("7490m")));
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
}

TEST_F(FailedLaunches, AreNotHeldAgainstPodsThatWereRunning) {
  for (int i = 0; i < 3; ++i) {
    end_executor(std::exchange(running_, {}));
    run_for(10s);
    ASSERT_THAT(running_, SizeIs(1));
  }
}

TEST_F(FailedLaunches, IfEvenANewMinionFailsTheAgentIsUnfit) {
  end_executor(running_);
  EXPECT_THAT(harness_.plan("a").taints, IsEmpty());
  end_executor(launches());
  EXPECT_TRUE(contains(harness_.last_warning("a"), "Mesos cannot write the minion's cgroup"));
}

// Pods prefer agent a, which is the emptier.
class DroppedLaunches : public testing::Test {
 protected:
  DroppedLaunches() { harness_.held_by_others[mesos::AgentId("b")].add(resource_group(4, 4096)); }

  // Creates three pods, whose tasks all get that update. Returns their node.
  std::string launch_three(const mesos::TaskStatus& status) {
    for (const char* name : {"x", "y", "z"}) {
      harness_.put_pod(pod_json(fmt::format("{}{}", name, ++count_)));
    }
    harness_.pass(1s);
    harness_.offer();
    const std::vector<Launch> tasks = harness_.take_launches();
    for (const Launch& task : tasks) {
      harness_.update(task, status);
      harness_.end(task);
    }
    return tasks.at(0).placement.node_name;
  }

  const mesos::TaskStatus dropped_{.state = TaskState::kDropped,
                                   .message = "Task assumes outdated resource state",
                                   .source = "SOURCE_AGENT",
                                   .reason = "REASON_INVALID_OFFERS"};
  const mesos::TaskStatus started_{.state = TaskState::kStarting};
  CoreHarness harness_{{agent("a"), agent("b")}};
  int count_ = 0;
};

TEST_F(DroppedLaunches, AfterThreeInARowTheAgentIsSparedForLongerAndLongerUntilATaskStarts) {
  for (int i = 0; i < 3; ++i) ASSERT_EQ(launch_three(dropped_), "a");
  EXPECT_THAT(harness_.plan("a").taints, ElementsAre("k8s.mesosphere.io/unfit"));
  EXPECT_TRUE(contains(harness_.last_warning("a"), "outdated resource state"));
  // Each wait is shortened at random by up to a half.
  for (const Duration longest : {10s, 20s, 40s}) {
    harness_.pass(longest / 2 - 2s);
    ASSERT_EQ(launch_three(started_), "b");
    harness_.pass(longest / 2 + 1s);
    ASSERT_EQ(launch_three(dropped_), "a");
  }
  harness_.pass(80s);
  ASSERT_EQ(launch_three(started_), "a");
  for (int i = 0; i < 2; ++i) ASSERT_EQ(launch_three(dropped_), "a");
  EXPECT_THAT(harness_.plan("a").taints, IsEmpty());
}

TEST_F(DroppedLaunches, ThoseThatTheMasterDropsAreNotHeldAgainstTheAgent) {
  mesos::TaskStatus status = dropped_;
  status.source = "SOURCE_MASTER";
  for (int i = 0; i < 5; ++i) ASSERT_EQ(launch_three(status), "a");
}

}  // namespace
}  // namespace minion::scheduler
