#include "executor/pods/pod_worker.h"

#include "fake_node.h"

namespace minion::executor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// It stands in for the PodManager, and gives each worker what the API server has.
class Worker : public WithNodeContext {
 protected:
  void containers_changed(const kube::Uid& /*pod*/) override {}
  void anything_changed() override {
    for (auto& [name, worker] : workers_) {
      worker.set_desired(desired_for(name));
      worker.sync_soon();
    }
  }

  DesiredPod desired_for(const std::string& name) {
    DesiredPod desired = desired_;
    if (const PodPointer pod = connection_.pods.find("ns/" + name)) last_seen_[name] = pod;
    desired.pod = desired.api_copy = last_seen_.at(name);
    return desired;
  }

  PodWorker& run(const std::string& spec = kOneContainer, const std::string& name = "a") {
    bind_pod(name, spec);
    pass(1s);
    PodWorker& worker =
        workers_.try_emplace(name, node_, volumes_, desired_for(name), [] {}).first->second;
    pass(1s);
    return worker;
  }

  void delete_with(Duration grace) {
    desired_.stop = {grace, "The pod was deleted"};
    desired_.delete_from_api = true;
    anything_changed();
  }

  void add_ephemeral_container(const std::string& pod) {
    Json object = api_.find("pods", pod);
    const Json list = Json::parse(R"([{"name": "debug", "image": "i:1"}])").value();
    object.set("spec", Json(object["spec"]).set("ephemeralContainers", list));
    api_.put("pods", object);
    pass(1s);
  }

  kube::ContainerStatus stored_container() const { return stored_status("a").containers.at(0); }

  DesiredPod desired_{.task = mesos::TaskId("t1"), .defaults = {}};
  NodeContext node_ = make_context();
  VolumeManager volumes_{{node_.loop, node_.instance}, directory_.path("kubelet"), {}};
  std::map<std::string, PodPointer> last_seen_;
  std::map<std::string, PodWorker> workers_;
};

TEST_F(Worker, RunsThePodAndStoresItsStatus) {
  const PodWorker& worker = run();
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_TRUE(stored_status("a").ready());
  EXPECT_EQ(stored_container().container_id, "fake://" + running_id("a").str());
  EXPECT_EQ(worker.progress().phase, kube::Phase::kRunning);
  EXPECT_THAT(api_.event_reasons, ElementsAre("Starting", "Pulled", "Created", "Started"));
  EXPECT_EQ(engine_.latest_config.at("a").limits.memory, std::nullopt);
}

TEST_F(Worker, RestartsACrashAtOnceAndTheNextAfterABackOff) {
  run();
  engine_.exit(running_id("a"), 1);
  pass(1s);
  engine_.exit(running_id("a"), 1);
  pass(8s);
  EXPECT_EQ(stored_container().state.reason, "CrashLoopBackOff");
  EXPECT_EQ(count_events("BackOff"), 1);
  pass(3s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_EQ(stored_container().restart_count, 2);
}

TEST_F(Worker, BacksOffFromAFailedPullAndTriesAgain) {
  engine_.images_not_in_registry = {"i:1"};
  const PodWorker& worker = run();
  EXPECT_EQ(stored_container().state.reason, "ErrImagePull");
  EXPECT_THAT(worker.start_problem(), HasSubstr("the registry has no i:1"));
  pass(5s);
  EXPECT_EQ(stored_container().state.reason, "ImagePullBackOff");
  engine_.images_not_in_registry.clear();
  pass(5s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_EQ(worker.start_problem(), "");
}

TEST_F(Worker, StartsAsSoonAsAMissingConfigMapComes) {
  run(R"("containers": [{"name": "a", "image": "i:1", "envFrom": [{"configMapRef": {"name": "c"}}]}])");
  pass(2min);
  EXPECT_EQ(stored_container().state.reason, "CreateContainerConfigError");
  api_.put("configmaps", Json::parse(R"({"metadata": {"name": "c"}, "data": {"K": "v"}})").value());
  pass(1s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_THAT(engine_.latest_config.at("a").env, testing::Contains("K=v"));
}

TEST_F(Worker, RestartsAContainerThatFailsItsLivenessProbe) {
  run(R"("containers": [{"name": "a", "image": "i:1", "livenessProbe":
         {"exec": {"command": ["check"]}, "periodSeconds": 10, "failureThreshold": 2}}])");
  pass(15s);
  engine_.exit_code_of_command["check"] = 1;
  pass(10s);
  EXPECT_EQ(stored_container().restart_count, 0);
  pass(10s);
  EXPECT_EQ(stored_container().restart_count, 1);
  EXPECT_THAT(engine_.commands_run, ElementsAre("check", "check", "check"));
}

TEST_F(Worker, ADeletionRunsPreStopWaitsOutTheGraceAndLeavesNothing) {
  engine_.containers_ignore_signals = true;
  const PodWorker& worker = run(R"("containers": [{"name": "a", "image": "i:1",
      "lifecycle": {"preStop": {"exec": {"command": ["drain"]}}}}])");
  delete_with(10s);
  pass(9s);
  EXPECT_THAT(engine_.commands_run, ElementsAre("drain"));
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_TRUE(has_files("a"));
  pass(2s);
  EXPECT_TRUE(worker.progress().settled);
  EXPECT_TRUE(engine_.containers().empty());
  EXPECT_FALSE(has_files("a"));
  EXPECT_FALSE(exists("a"));
}

TEST_F(Worker, AContainerThatIsJustStartingGetsItsGracePeriodToo) {
  engine_.containers_ignore_signals = true;
  const PodWorker& worker = run();
  engine_.exit(running_id("a"), 1);
  // The fake engine takes 10 ms to create the next attempt, and as long again to start it.
  for (int waited = 0; waited < 1000 && engine_.containers().size() < 3; ++waited) pass(1ms);
  ASSERT_THAT(running(), ElementsAre());
  delete_with(10s);
  pass(9s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  pass(2s);
  EXPECT_TRUE(worker.progress().settled);
}

TEST_F(Worker, KeepsAFinishedPodsFilesUntilItsStatusIsStored) {
  const PodWorker& worker = run(std::string(R"("restartPolicy": "Never", )") + kOneContainer);
  api_.reachable = false;
  engine_.exit(running_id("a"), 0);
  pass(1min);
  EXPECT_EQ(worker.status().phase, kube::Phase::kSucceeded);
  EXPECT_FALSE(worker.progress().settled);
  EXPECT_TRUE(has_files("a"));
  api_.reachable = true;
  pass(20s);
  EXPECT_EQ(stored_status("a").phase, kube::Phase::kSucceeded);
  EXPECT_TRUE(worker.progress().settled);
  EXPECT_FALSE(has_files("a"));
  EXPECT_EQ(engine_.containers().size(), 1) << "its exited container stays, for its log";
}

TEST_F(Worker, TakesATerminationMessageFromTheLog) {
  engine_.log = "out of luck";
  run(R"("restartPolicy": "Never", "containers": [{"name": "a", "image": "i:1",
         "terminationMessagePolicy": "FallbackToLogsOnError"}])");
  engine_.exit(running_id("a"), 1);
  pass(1s);
  EXPECT_EQ(stored_container().state.message, "out of luck");
}

TEST_F(Worker, ActsOnNothingWhileTheRuntimeIsAway) {
  const PodWorker& worker = run();
  engine_.hang(1min);
  pass(1s);
  delete_with(1s);
  pass(50s);
  EXPECT_EQ(count_events("Killing"), 0);
  EXPECT_EQ(worker.status().phase, kube::Phase::kRunning);
  pass(15s);
  EXPECT_TRUE(worker.progress().settled);
}

TEST_F(Worker, GivesUpItsTaskOnlyOverAHostPortThatTheSchedulerChose) {
  engine_.ports_in_use = {31000};
  desired_.ports = {{.container_port = 80, .host_port = 31000}};
  const PodWorker& chosen = run();
  const PodWorker& fixed = run(R"("containers": [{"name": "a", "image": "i:1",
      "ports": [{"containerPort": 80, "hostPort": 31000}]}])",
                               "b");
  pass(1min);
  EXPECT_EQ(chosen.task_without_port(), desired_.task);
  EXPECT_EQ(fixed.task_without_port(), mesos::TaskId());
}

TEST_F(Worker, RefusesWhatIsNotSupportedOnce) {
  run(R"("containers": [{"name": "a", "image": "i:1", "securityContext": {"privileged": true}}])");
  pass(1min);
  EXPECT_TRUE(engine_.containers().empty());
  EXPECT_EQ(stored_status("a").reason, "Unsupported");
  EXPECT_EQ(count_events("Unsupported"), 1);
}

TEST_F(Worker, EveryPodMayHaveEphemeralContainersAtOnce) {
  for (const char* pod : {"a", "b", "c"}) {
    run(kOneContainer, pod);
    add_ephemeral_container(pod);
  }
  EXPECT_THAT(running(), ElementsAre("a/a", "a/debug", "b/a", "b/debug", "c/a", "c/debug"));
  EXPECT_EQ(engine_.latest_config.at("debug").limits.memory, std::nullopt);
}

}  // namespace
}  // namespace minion::executor
