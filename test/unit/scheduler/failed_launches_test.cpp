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

constexpr const char* kFailedLaunch = "k8s.mesosphere.io/failedLaunch";

std::vector<std::string> pods_and_nodes(const std::vector<Launch>& launches) {
  std::vector<std::string> all;
  for (const Launch& each : launches) {
    all.push_back(each.placement.pod_name + "@" + each.placement.node_name);
  }
  return all;
}

// The pod "neighbour" runs on agent a. Agent b is cordoned until the first failure, so new pods go
// to a.
class FailedLaunches : public testing::Test {
 protected:
  FailedLaunches() {
    cordon("b", true);
    neighbour_ = harness_.settle(pods_["neighbour"] = pod_json("neighbour"));
    running_ = {neighbour_};
  }

  void cordon(const std::string& name, bool cordoned) {
    harness_.change_node(name, [&](Node& node) { node.cordoned = cordoned; });
  }

  void create(const std::string& name, const std::string& cpu_limit,
              const std::string& metadata = "", const std::string& spec = "'x': 0") {
    const std::string resources =
        "'resources': {'requests': {'cpu': '100m'}, 'limits': {'cpu': '" + cpu_limit + "'}}";
    harness_.put_pod(pods_[name] = pod_json(name, container(resources) + "," + spec, metadata));
  }

  void annotate(const std::string& name, JsonView value) {
    Json annotations = Json::object();
    if (value) annotations.set(kFailedLaunch, value);
    Json& pod = pods_.at(name);
    harness_.put_pod(pod.set("metadata", Json(pod["metadata"]).set("annotations", annotations)));
  }

  // Plays the API server.
  void answer() {
    for (const action::Patch& patch : harness_.take<action::Patch>()) {
      annotate(patch.pod.str(), patch.write.patch["metadata"]["annotations"][kFailedLaunch]);
    }
    for (const action::ReadPod& read : harness_.take<action::ReadPod>()) {
      harness_.core().pod_read(read.pod->meta.uid, harness_.pod(read.pod->meta.name),
                               harness_.now());
    }
    harness_.decide();
  }

  std::vector<Launch> launches(Duration after = 2s) {
    answer();
    harness_.poll_master();
    harness_.pass(after);
    harness_.offer();
    return harness_.take_launches();
  }

  void end_executor(const std::vector<Launch>& tasks,
                    const char* reason = "REASON_CONTAINER_UPDATE_FAILED") {
    harness_.executors.erase(tasks.at(0).agent);
    for (const Launch& task : tasks) {
      harness_.update(task, {.state = TaskState::kGone,
                             .message = "Failed to update 'cpu.cfs_quota_us': Invalid argument",
                             .source = "SOURCE_AGENT",
                             .reason = reason,
                             .uuid = task.placement.pod_name});
    }
  }

  void fail_first_launch() {
    std::vector<Launch> tasks = launches();
    tasks.insert(tasks.begin(), neighbour_);
    end_executor(tasks);
    cordon("b", false);
  }

  // The pod fails again when launched alone, a start task succeeds, and the neighbour runs again.
  void convict(const std::string& name) {
    const std::vector<Launch> alone = launches();
    ASSERT_THAT(pods_and_nodes(alone), ElementsAre(name + "@a"));
    end_executor(alone, "REASON_CONTAINER_LAUNCH_FAILED");
    const std::vector<Launch> start_task = launches();
    ASSERT_THAT(pods_and_nodes(start_task), ElementsAre("@a"));
    harness_.update(start_task[0], {.state = TaskState::kFinished, .source = "SOURCE_EXECUTOR"});
    const std::vector<Launch> back = launches();
    ASSERT_THAT(pods_and_nodes(back), ElementsAre("neighbour@a"));
    harness_.bind(back[0], pod_json("neighbour"));
    neighbour_ = back[0];
  }

  // The annotation with which a pod's owner forges the claim that the pod is a suspect.
  static std::string forged(const std::string& name, const std::string& agent_id) {
    return Json::object({{"version", 1}, {"task", "pod." + name + ".0"}, {"agent", agent_id}})
        .dump();
  }

  // Plays an agent whose cgroup has a quota of so many CPUs. Returns how many minions it ended.
  int run_under_quota(std::int64_t cpus, int rounds = 60) {
    int ended = 0;
    for (int round = 0; round < rounds; ++round) {
      const std::vector<Launch> tasks = launches();
      running_.insert(running_.end(), tasks.begin(), tasks.end());
      Millicpu sum(250);
      if (sum > Millicpu(cpus * 1000)) {
        end_executor(std::exchange(running_, {}));
        ++ended;
        continue;
      }
      for (const Launch& task : tasks) start(task);
    }
    return ended;
  }

  void start(const Launch& task) {
    const std::string& name = task.placement.pod_name;
    harness_.update(task, {.state = name.empty() ? TaskState::kFinished : TaskState::kStarting});
    if (!harness_.take<mesos::call::Kill>().empty()) {
      harness_.update(task, {.state = TaskState::kKilled, .source = "SOURCE_EXECUTOR"});
    } else if (!name.empty()) {
      return harness_.bind(task, pods_.at(name));
    }
    std::erase_if(running_, [&](const Launch& each) { return each.task.id == task.task.id; });
  }

  const std::string owned_ =
      "'ownerReferences': [{'uid': 'owner', 'kind': 'ReplicaSet', 'controller': true}]";
  CoreHarness harness_{{agent("a"), agent("b")}};
  Launch neighbour_;
  std::vector<Launch> running_;
  std::map<std::string, Json> pods_;
};

TEST_F(FailedLaunches, ThePodToBlameGoesToNoOtherAgentAndSaysWhyEvenAfterARestart) {
  create("bad", "900");
  fail_first_launch();
  convict("bad");
  EXPECT_THAT(launches(1h), IsEmpty());
  EXPECT_THAT(harness_.plan("a").taints, IsEmpty());

  harness_.restart();
  harness_.update(neighbour_, {.state = TaskState::kRunning});
  EXPECT_THAT(launches(1h), IsEmpty());
  const std::string why = harness_.take<action::SetConditionFalse>().back().message;
  EXPECT_TRUE(contains(why, "Mesos cannot apply the pod's resources, and ended the minion on a"));
  EXPECT_TRUE(contains(why, "cpu.cfs_quota_us"));
}

TEST_F(FailedLaunches, TheOthersOfThatLaunchRunAndLoseTheAnnotation) {
  for (const auto& [name, limit] :
       StringMap{{"a-small", "1"}, {"bad", "900"}, {"bad-too", "900"}, {"c-medium", "2"}}) {
    create(name, limit);
  }
  fail_first_launch();
  std::vector<Launch> alone = launches();
  ASSERT_THAT(pods_and_nodes(alone), ElementsAre("bad@a"));
  end_executor(alone);

  alone = launches();
  ASSERT_THAT(pods_and_nodes(alone), ElementsAre("c-medium@a"));
  EXPECT_THAT(launches(1min), IsEmpty());
  harness_.update(alone[0], {.state = TaskState::kStarting});
  EXPECT_THAT(pods_and_nodes(launches()), UnorderedElementsAre("neighbour@a", "a-small@b"));
  for (const auto& [name, pod] : pods_) {
    EXPECT_EQ(harness_.pod(name)->meta.annotations.contains(kFailedLaunch),
              name.starts_with("bad"));
  }
}

TEST_F(FailedLaunches, TheUpdateIsAcknowledgedOnlyOnceThePodHasTheAnnotation) {
  create("bad", "900");
  fail_first_launch();
  EXPECT_THAT(harness_.take<mesos::call::Acknowledge>(),
              ElementsAre(testing::Field(&mesos::call::Acknowledge::uuid, "neighbour")));
  ASSERT_THAT(harness_.take<action::Patch>(), SizeIs(1));
  harness_.pass(5s);
  answer();
  EXPECT_EQ(harness_.take<mesos::call::Acknowledge>().at(0).uuid, "bad");
}

TEST_F(FailedLaunches, ASchedulerThatHearsOnlyOfTheFailureCarriesOnAndSoDoesTheNext) {
  create("bad", "900");
  std::vector<Launch> tasks = launches();
  tasks.push_back(neighbour_);
  harness_.restart();
  end_executor(tasks);
  cordon("b", false);
  answer();
  harness_.restart();
  end_executor(tasks);
  convict("bad");
}

TEST_F(FailedLaunches, FurtherReplicasOfThatSizeWaitToo) {
  create("bad", "900", owned_);
  fail_first_launch();
  convict("bad");
  create("replica", "900", owned_);
  create("mended", "900m", owned_);
  EXPECT_THAT(pods_and_nodes(launches()), ElementsAre("mended@b"));
  EXPECT_TRUE(contains(harness_.last_warning("replica"), "the resources of pod bad"));
}

TEST_F(FailedLaunches, ABarredPodPreemptsNothing) {
  create("bad", "900", "", "'priority': 10");
  fail_first_launch();
  convict("bad");
  cordon("b", true);
  harness_.settle(pod_json("filler", requests("7490m")));
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
}

TEST_F(FailedLaunches, ThePodIsTriedAgainOnceTheAnnotationIsRemoved) {
  create("bad", "900");
  fail_first_launch();
  convict("bad");
  annotate("bad", Json());
  EXPECT_THAT(launches(), SizeIs(1));
}

TEST_F(FailedLaunches, ThePodIsTriedAgainOnceItIsResizedAndACopyOfItIsNotBarred) {
  create("bad", "900");
  fail_first_launch();
  convict("bad");
  Json mended = pod_json("bad", requests("900m")).set("metadata", pods_.at("bad")["metadata"]);
  harness_.put_pod(mended);
  harness_.put_pod(
      mended.set("metadata", Json(mended["metadata"]).set("name", "copy").set("uid", "copy")));
  EXPECT_THAT(launches(), SizeIs(2));
}

TEST_F(FailedLaunches, IfAStartTaskFailsTooTheAgentIsToBlame) {
  create("web", "1");
  fail_first_launch();
  end_executor(launches(), "REASON_CONTAINER_LAUNCH_FAILED");
  end_executor(launches(), "REASON_CONTAINER_LAUNCH_FAILED");
  EXPECT_TRUE(contains(harness_.last_warning("a"), "Mesos cannot write the minion's cgroup"));
  EXPECT_THAT(pods_and_nodes(launches()), ElementsAre("web@b"));
}

TEST_F(FailedLaunches, ASuspectThatCannotBeTriedHoldsUpNeitherTheAgentNorItselfForGood) {
  create("web", "1");
  fail_first_launch();
  cordon("a", true);
  EXPECT_THAT(launches(), IsEmpty());
  EXPECT_TRUE(contains(harness_.last_warning("web"), "will be tried there alone"));
  const std::vector<Launch> back = launches(30s);
  ASSERT_THAT(pods_and_nodes(back), ElementsAre("neighbour@a"));
  harness_.bind(back[0], pod_json("neighbour"));
  EXPECT_THAT(launches(9min), IsEmpty());
  EXPECT_THAT(pods_and_nodes(launches(1min)), ElementsAre("web@b"));
}

TEST_F(FailedLaunches, PodsThatWereRunningAreNoSuspects) {
  end_executor({neighbour_});
  EXPECT_THAT(harness_.take<action::Patch>(), IsEmpty());
  EXPECT_THAT(pods_and_nodes(launches()), ElementsAre("neighbour@a"));
}

TEST_F(FailedLaunches, ARunningPodThatPosesAsASuspectClosesNoAgent) {
  Pod pod = *harness_.pod("neighbour");
  pod.meta.annotations[kFailedLaunch] = forged("neighbour", "b");
  Json annotated = pod_json("neighbour", "'nodeName': 'a'");
  annotated.set("metadata", Json(annotated["metadata"]).set("annotations", pod.meta.annotations));
  harness_.put_pod(annotated);
  cordon("a", true);
  cordon("b", false);
  harness_.restart();
  harness_.update(neighbour_, {.state = TaskState::kRunning});
  EXPECT_EQ(harness_.place(pod_json("other")), "b");
  answer();
  EXPECT_FALSE(harness_.pod("neighbour")->meta.annotations.contains(kFailedLaunch));
}

TEST_F(FailedLaunches, PendingPodsThatPoseAsSuspectsHoldUpNeitherABusyAgentNorARealSuspect) {
  for (const char* name : {"x", "y"}) {
    create(name, "1000", "", "'nodeSelector': {'no': 'where'}");
    annotate(name, Json(forged(name, "a")));
  }
  harness_.restart();
  harness_.update(neighbour_, {.state = TaskState::kRunning});
  create("bad", "900");
  const std::vector<Launch> tasks = launches();
  ASSERT_THAT(pods_and_nodes(tasks), ElementsAre("bad@a"));
  end_executor({neighbour_, tasks[0]});
  EXPECT_THAT(pods_and_nodes(launches()), ElementsAre("bad@a"));
}

TEST_F(FailedLaunches, IfTheSumOfLimitsIsAtFaultTheNewcomerWaitsAndTheOthersRunAgain) {
  create("old", "4");
  ASSERT_EQ(run_under_quota(8), 0);
  create("new", "4");
  EXPECT_EQ(run_under_quota(8), 1);
  EXPECT_TRUE(contains(harness_.last_warning("new"), "CPU limits"));
  create("small", "1");
  EXPECT_EQ(run_under_quota(8), 0);
  EXPECT_THAT(pods_and_nodes(running_), UnorderedElementsAre("neighbour@a", "old@a", "small@a"));

  harness_.pass(1h);
  EXPECT_EQ(run_under_quota(8), 1);
  harness_.pass(23h);
  EXPECT_EQ(run_under_quota(8), 0);
  harness_.pass(1h);
  EXPECT_EQ(run_under_quota(16), 0);
  EXPECT_THAT(running_, SizeIs(4));
}

TEST_F(FailedLaunches, ASumOfManySmallLimitsEndsFewMinions) {
  for (int i = 0; i < 40; ++i) create(fmt::format("web-{}", i), "1");
  EXPECT_LE(run_under_quota(8), 3);
  EXPECT_GE(running_.size(), 5U);
}

TEST_F(FailedLaunches, APodThatFailsAloneLeavesRoomForAllThatRanBefore) {
  create("old", "7");
  ASSERT_EQ(run_under_quota(8), 0);
  create("bad", "9");
  EXPECT_EQ(run_under_quota(8), 2);
  EXPECT_THAT(pods_and_nodes(running_), UnorderedElementsAre("neighbour@a", "old@a"));
}

TEST_F(FailedLaunches, TheBarOnReplicasOutlastsThePodByAnHour) {
  create("bad", "900", owned_);
  fail_first_launch();
  convict("bad");
  harness_.delete_pod("bad");
  create("replica", "900", owned_);
  EXPECT_THAT(launches(59min), IsEmpty());
  EXPECT_TRUE(contains(harness_.last_warning("replica"), "the resources of pod bad"));
  EXPECT_THAT(launches(3min), SizeIs(1));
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
