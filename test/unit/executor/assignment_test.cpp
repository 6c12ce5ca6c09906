#include "executor/pods/assignment.h"

#include <gtest/gtest.h>

#include "common/contract/names.h"
#include "samples.h"

namespace minion::executor {
namespace {

class Assigning : public testing::Test {
 protected:
  std::optional<Assignment> decide() { return assign(seen_, situation_); }

  void bind_to(const std::string& task) {
    pod_.meta.annotations[std::string(contract::kTaskIdAnnotation)] = task;
    seen_.in_api = std::make_shared<const kube::Pod>(pod_);
  }

  void add_container(bool is_static) {
    seen_.containers.push_back(
        {.identity = {.pod_name = "web", .grace = 7s, .is_static = is_static}});
  }

  kube::Pod pod_ = sample::pod();
  TaskRecord task_ = sample::task();
  Sightings seen_{.uid = kube::Uid("u1")};
  Situation situation_{.manifests_known = true, .api_known = true, .under_mesos = true};
};

TEST_F(Assigning, UnderMesosAPodNeedsTheTaskThatItNames) {
  bind_to("t1");
  EXPECT_FALSE(decide());
  seen_.tasks = {&task_};
  EXPECT_EQ(decide().value().ports.at(0).host_port, 31000);
  EXPECT_TRUE(decide().value().default_limits);
  bind_to("t2");
  EXPECT_FALSE(decide());
}

TEST_F(Assigning, WithoutMesosABoundPodRunsWithNoDefaultLimits) {
  situation_.under_mesos = false;
  bind_to("");
  EXPECT_FALSE(decide().value().default_limits);
}

TEST_F(Assigning, ARunningPodSurvivesLosingItsAnnotationButNotGettingAnother) {
  task_.has_had_pod = true;
  seen_.tasks = {&task_};
  bind_to("");
  EXPECT_FALSE(decide().value().stop);
  bind_to("t2");
  EXPECT_TRUE(decide().value().stop);
  EXPECT_TRUE(decide().value().disowned);
  EXPECT_FALSE(decide().value().api_copy);
}

TEST_F(Assigning, NothingIsStoppedOnPartialKnowledge) {
  for (const bool is_static : {false, true}) {
    seen_.containers.clear();
    add_container(is_static);
    situation_ = {.manifests_known = !is_static, .api_known = is_static};
    EXPECT_FALSE(decide());
    situation_ = {.manifests_known = is_static, .api_known = !is_static};
    EXPECT_EQ(decide().value().stop.value().grace, is_static ? 7s : 1s);
  }
}

TEST_F(Assigning, ARememberedPodRunsUntilTheApiServerIsKnown) {
  bind_to("t1");
  seen_.remembered = std::exchange(seen_.in_api, nullptr);
  task_.has_had_pod = true;
  seen_.tasks = {&task_};
  add_container(false);
  situation_.api_known = false;
  const Assignment assignment = decide().value();
  EXPECT_TRUE(assignment.remembered);
  EXPECT_FALSE(assignment.stop);
  EXPECT_FALSE(assignment.api_copy);
  EXPECT_EQ(assignment.ports.at(0).host_port, 31000);

  situation_.api_known = true;
  EXPECT_EQ(decide().value().stop.value().cause, "The pod was deleted");
}

TEST_F(Assigning, ARememberedPodIsLeftAloneWithoutItsTask) {
  bind_to("t2");
  seen_.remembered = std::exchange(seen_.in_api, nullptr);
  add_container(false);
  situation_.api_known = false;
  EXPECT_FALSE(decide());
  task_.has_had_pod = true;
  seen_.tasks = {&task_};
  EXPECT_FALSE(decide());
}

TEST_F(Assigning, ARememberedPodObeysMesos) {
  bind_to("t1");
  seen_.remembered = std::exchange(seen_.in_api, nullptr);
  task_.has_had_pod = task_.killed = true;
  seen_.tasks = {&task_};
  situation_.api_known = false;
  EXPECT_EQ(decide().value().stop.value().cause, "Mesos killed the pod's task");

  // A shutdown does not wait for an API server that has never answered.
  situation_.shutdown_at = sample::kNoon;
  EXPECT_TRUE(decide().value().stop);
  EXPECT_FALSE(decide().value().remembered);
}

TEST_F(Assigning, AForcedDeletionCountsEvenIfOnlyItsResultIsSeen) {
  seen_.tasks = {&task_};
  add_container(false);
  for (const bool already_deleting : {false, true}) {
    if (already_deleting) {
      pod_.meta.deletion_time = sample::kNoon;
      pod_.meta.deletion_grace = 3600s;
    }
    bind_to("t1");
    seen_.last = decide();
    seen_.in_api = nullptr;
    EXPECT_EQ(decide().value().stop.value().grace, 1s);
  }
}

TEST_F(Assigning, FilesAloneAreRemovedOnlyWhenBothSourcesAreKnown) {
  seen_.has_files = true;
  EXPECT_TRUE(decide());
  situation_.api_known = false;
  EXPECT_FALSE(decide());
}

TEST_F(Assigning, AKillShortensTheGraceButNeverLengthensIt) {
  seen_.tasks = {&task_};
  task_.killed = true;
  bind_to("t1");
  for (const auto& [asked, given] : {std::pair(2s, 2s), {0s, 1s}, {3600s, 30s}}) {
    task_.kill_grace = asked;
    EXPECT_EQ(decide().value().stop.value().grace, given);
  }
  EXPECT_TRUE(decide().value().delete_from_api);
}

TEST_F(Assigning, ALateKillLeavesAFinishedPodItsRecord) {
  seen_.tasks = {&task_};
  task_.killed = true;
  pod_.status.phase = kube::Phase::kSucceeded;
  bind_to("t1");
  EXPECT_FALSE(decide().value().delete_from_api);
}

TEST_F(Assigning, AFinishedPodKeepsItsContainersBeforeTheWatchShowsItsEnd) {
  add_container(false);
  bind_to("t1");
  seen_.finished = true;
  EXPECT_FALSE(decide().value().stop);
}

TEST_F(Assigning, OnlyTheLatestFinishedPodsCostAnything) {
  situation_.under_mesos = false;
  pod_.status.phase = kube::Phase::kSucceeded;
  bind_to("");
  EXPECT_FALSE(decide());

  add_container(false);
  std::map<kube::Uid, Sightings> all;
  for (std::size_t age = 0; age <= kFinishedPodsKept; ++age) {
    seen_.containers[0].finished = sample::kNoon - static_cast<int>(age) * 1s;
    all[kube::Uid(std::to_string(age))] = seen_;
  }
  mark_expired(all);
  for (const auto& [uid, seen] : all) {
    const bool oldest = uid.str() == std::to_string(kFinishedPodsKept);
    EXPECT_EQ(assign(seen, situation_).value().stop.has_value(), oldest);
  }
}

TEST_F(Assigning, AShutdownStopsEvenWhatIsNotUnderstood) {
  add_container(false);
  situation_ = {.under_mesos = true, .shutdown_at = sample::kNoon};
  EXPECT_EQ(decide().value().stop.value().shutdown_at, sample::kNoon);
}

}  // namespace
}  // namespace minion::executor
