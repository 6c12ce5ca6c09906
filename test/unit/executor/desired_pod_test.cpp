#include "executor/pods/desired_pod.h"

#include <gtest/gtest.h>

#include "common/contract/names.h"
#include "samples.h"

namespace minion::executor {
namespace {

class Desired : public testing::Test {
 protected:
  std::optional<DesiredPod> decide() { return desired_pod(sources_, node_state_); }

  void bind_to(const std::string& task) {
    pod_.meta.annotations[std::string(contract::kTaskIdAnnotation)] = task;
    sources_.in_api = std::make_shared<const kube::Pod>(pod_);
  }

  void add_container(bool is_static) {
    sources_.containers.push_back(
        {.identity = {.pod_name = "web", .grace = 7s, .is_static = is_static}});
  }

  kube::Pod pod_ = sample::pod();
  TaskRecord task_ = sample::task();
  PodSources sources_{.uid = kube::Uid("u1")};
  NodeState node_state_{.manifests_known = true, .api_known = true, .under_mesos = true};
};

TEST_F(Desired, UnderMesosAPodNeedsTheTaskThatItNames) {
  bind_to("t1");
  EXPECT_FALSE(decide());
  sources_.tasks = {&task_};
  EXPECT_EQ(decide().value().ports.at(0).host_port, 31000);
  EXPECT_EQ(decide().value().defaults, contract::Defaults());
  bind_to("t2");
  EXPECT_FALSE(decide());
}

TEST_F(Desired, WithoutMesosABoundPodRunsWithNoDefaultLimits) {
  node_state_.under_mesos = false;
  bind_to("");
  EXPECT_EQ(decide().value().defaults, contract::kNoDefaults);
}

TEST_F(Desired, ARunningPodSurvivesLosingItsAnnotationButNotGettingAnother) {
  task_.has_had_pod = true;
  sources_.tasks = {&task_};
  bind_to("");
  EXPECT_FALSE(decide().value().stop);
  bind_to("t2");
  EXPECT_TRUE(decide().value().stop);
  EXPECT_TRUE(decide().value().disowned);
  EXPECT_FALSE(decide().value().api_copy);
}

TEST_F(Desired, NothingIsStoppedOnPartialKnowledge) {
  for (const bool is_static : {false, true}) {
    sources_.containers.clear();
    add_container(is_static);
    node_state_ = {.manifests_known = !is_static, .api_known = is_static};
    EXPECT_FALSE(decide());
    node_state_ = {.manifests_known = is_static, .api_known = !is_static};
    EXPECT_EQ(decide().value().stop.value().grace, is_static ? 7s : 1s);
  }
}

TEST_F(Desired, ACheckpointedPodRunsUntilTheApiServerIsKnown) {
  bind_to("t1");
  sources_.checkpointed = std::exchange(sources_.in_api, nullptr);
  task_.has_had_pod = true;
  sources_.tasks = {&task_};
  add_container(false);
  node_state_.api_known = false;
  const DesiredPod desired = decide().value();
  EXPECT_TRUE(desired.checkpointed);
  EXPECT_FALSE(desired.stop);
  EXPECT_FALSE(desired.api_copy);
  EXPECT_EQ(desired.ports.at(0).host_port, 31000);

  node_state_.api_known = true;
  EXPECT_EQ(decide().value().stop.value().cause, "The pod was deleted");
}

TEST_F(Desired, ACheckpointedPodIsLeftAloneWithoutItsTask) {
  bind_to("t2");
  sources_.checkpointed = std::exchange(sources_.in_api, nullptr);
  add_container(false);
  node_state_.api_known = false;
  EXPECT_FALSE(decide());
  task_.has_had_pod = true;
  sources_.tasks = {&task_};
  EXPECT_FALSE(decide());
}

TEST_F(Desired, ACheckpointedPodObeysMesos) {
  bind_to("t1");
  sources_.checkpointed = std::exchange(sources_.in_api, nullptr);
  task_.has_had_pod = task_.killed = true;
  sources_.tasks = {&task_};
  node_state_.api_known = false;
  EXPECT_EQ(decide().value().stop.value().cause, "Mesos killed the pod's task");

  // A shutdown does not wait for an API server that has never answered.
  node_state_.shutdown_at = sample::kNoon;
  EXPECT_TRUE(decide().value().stop);
  EXPECT_FALSE(decide().value().checkpointed);
}

TEST_F(Desired, AForcedDeletionCountsEvenIfOnlyItsResultIsSeen) {
  sources_.tasks = {&task_};
  add_container(false);
  for (const bool already_deleting : {false, true}) {
    if (already_deleting) {
      pod_.meta.deletion_time = sample::kNoon;
      pod_.meta.deletion_grace = 3600s;
    }
    bind_to("t1");
    sources_.last = decide();
    sources_.in_api = nullptr;
    EXPECT_EQ(decide().value().stop.value().grace, 1s);
  }
}

TEST_F(Desired, FilesAloneAreRemovedOnlyWhenBothSourcesAreKnown) {
  sources_.has_files = true;
  EXPECT_TRUE(decide());
  node_state_.api_known = false;
  EXPECT_FALSE(decide());
}

TEST_F(Desired, AKillShortensTheGraceButNeverLengthensIt) {
  sources_.tasks = {&task_};
  task_.killed = true;
  bind_to("t1");
  for (const auto& [asked, given] : {std::pair(2s, 2s), {0s, 1s}, {3600s, 30s}}) {
    task_.kill_grace = asked;
    EXPECT_EQ(decide().value().stop.value().grace, given);
  }
  EXPECT_TRUE(decide().value().delete_from_api);
}

TEST_F(Desired, ALateKillLeavesAFinishedPodItsRecord) {
  sources_.tasks = {&task_};
  task_.killed = true;
  pod_.status.phase = kube::Phase::kSucceeded;
  bind_to("t1");
  EXPECT_FALSE(decide().value().delete_from_api);
}

TEST_F(Desired, AFinishedPodKeepsItsContainersBeforeTheWatchShowsItsEnd) {
  add_container(false);
  bind_to("t1");
  sources_.finished = true;
  EXPECT_FALSE(decide().value().stop);
}

TEST_F(Desired, OnlyTheLatestFinishedPodsCostAnything) {
  node_state_.under_mesos = false;
  pod_.status.phase = kube::Phase::kSucceeded;
  bind_to("");
  EXPECT_FALSE(decide());

  add_container(false);
  std::map<kube::Uid, PodSources> all;
  for (std::size_t age = 0; age <= kFinishedPodsKept; ++age) {
    sources_.containers[0].finished = sample::kNoon - static_cast<int>(age) * 1s;
    all[kube::Uid(std::to_string(age))] = sources_;
  }
  mark_expired(all);
  for (const auto& [uid, sources] : all) {
    const bool oldest = uid.str() == std::to_string(kFinishedPodsKept);
    EXPECT_EQ(desired_pod(sources, node_state_).value().stop.has_value(), oldest);
  }
}

TEST_F(Desired, AShutdownStopsEvenWhatIsNotUnderstood) {
  add_container(false);
  node_state_ = {.under_mesos = true, .shutdown_at = sample::kNoon};
  EXPECT_EQ(decide().value().stop.value().shutdown_at, sample::kNoon);
}

}  // namespace
}  // namespace minion::executor
