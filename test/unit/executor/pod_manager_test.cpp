#include "executor/pods/pod_manager.h"

#include "fake_node.h"

namespace minion::executor {
namespace {

using testing::ElementsAre;

// It stands in for the Node of a minion without Mesos.
class Manager : public WithNodeContext {
 protected:
  Manager() { start_manager(); }

  void containers_changed(const kube::Uid& pod) override {
    if (manager_) manager_->containers_changed(pod);
  }
  void anything_changed() override {
    next_sync_.after(0s, [this] {
      if (!manager_) return;
      node_state_.manifests_known = static_source_.complete();
      node_state_.api_known = connection_.synced();
      manager_->sync(node_state_);
    });
  }

  void start_manager() {
    manager_.emplace(make_context(), "n1", static_source_, nullptr, directory_.path("kubelet"),
                     [this] { anything_changed(); });
    anything_changed();
  }

  static std::string asking_for(const std::string& cpu) {
    return R"("containers": [{"name": "a", "image": "i:1", "resources": {"requests": {"cpu": ")" +
           cpu + R"("}}}])";
  }

  NodeState node_state_;
  Timer next_sync_{loop_};
  StaticPodSource static_source_{loop_, machine_.options, false, std::nullopt, [] {}};
  std::optional<PodManager> manager_;
};

TEST_F(Manager, KeepsAWorkerForEachPodUntilItIsGone) {
  bind_pod("a");
  bind_pod("b");
  pass(1s);
  EXPECT_THAT(running(), ElementsAre("a/a", "b/a"));
  api_.delete_pod("a", 30s);
  pass(1s);
  EXPECT_THAT(running(), ElementsAre("b/a"));
  EXPECT_FALSE(exists("a"));
  EXPECT_EQ(manager_->find(uid_of("a")), nullptr);
  EXPECT_NE(manager_->find(uid_of("b")), nullptr);
}

TEST_F(Manager, AdmitsTheOlderOfTwoPodsThatDoNotBothFit) {
  api_.reachable = false;
  bind_pod("b", asking_for("3"));
  pass(1s);
  bind_pod("a", asking_for("3"));
  api_.reachable = true;
  pass(20s);
  EXPECT_THAT(running(), ElementsAre("b/a"));
  EXPECT_EQ(stored_status("a").phase, kube::Phase::kFailed);
  EXPECT_EQ(stored_status("a").reason, "OutOfcpu");
}

TEST_F(Manager, RejectsAPodThatNoSchedulerMatchedWithThisNode) {
  bind_pod("a", std::string(R"("nodeSelector": {"disk": "ssd"}, )") + kOneContainer);
  pass(1s);
  EXPECT_EQ(stored_status("a").reason, "NodeAffinity");
  EXPECT_TRUE(engine_.containers().empty());
}

TEST_F(Manager, TakesOverRunningPodsAndClearsUpThoseDeletedMeanwhile) {
  bind_pod("a");
  bind_pod("b");
  pass(1s);
  const ContainerId first = running_id("a");
  manager_.reset();
  api_.remove("pods", "b");
  pass(1s);
  start_manager();
  pass(2s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_EQ(running_id("a"), first);
  EXPECT_FALSE(has_files("b"));
  EXPECT_EQ(engine_.containers().size(), 2);
}

TEST_F(Manager, RemovesOrphanedFilesOnlyOnceTheApiServerHasAnswered) {
  api_.reachable = false;
  directory_.write(fmt::format("host/pods/{}/volumes/v/data", uid_of("a")), "");
  start_manager();
  pass(1min);
  EXPECT_TRUE(has_files("a"));
  api_.reachable = true;
  pass(20s);
  EXPECT_FALSE(has_files("a"));
}

TEST_F(Manager, SavesTheLogsOfOlderFinishedPodsUntilTheDiskNeedsTheirSpace) {
  const std::string never = std::string(R"("restartPolicy": "Never", )") + kOneContainer;
  bind_pod("a", never);
  Json model = Json::parse(api_.find("pods", "a").dump()).value();
  pass(1s);
  const std::string log = write_log("a");
  engine_.exit(running_id("a"), 0);
  for (std::size_t i = 0; i < kFinishedPodsKept; ++i) {
    const std::string uid = fmt::format("{:032}", i);
    api_.put("pods", model.set("metadata",
                               Json::object({{"namespace", "ns"}, {"name", uid}, {"uid", uid}})));
    pass(1s);
    engine_.exit(running_id("a"), 0);
  }
  bind_pod("b");
  pass(1s);
  EXPECT_EQ(manager_->find(uid_of("a")), nullptr);
  const std::string all = machine_.instance().disk_dir();
  EXPECT_TRUE(path_exists(log));

  const Job reclaiming(loop_, manager_->reclaim_logs());
  pass(5s);
  EXPECT_FALSE(reclaiming.running());
  EXPECT_FALSE(path_exists(log));
  EXPECT_THAT(list_directory(all).value(), ElementsAre(uid_of("b").str()));
  EXPECT_EQ(engine_.containers().size(), 2);
  EXPECT_TRUE(exists("a"));
}

TEST_F(Manager, AShutdownFailsEveryPodAndDeletesNone) {
  bind_pod("a");
  pass(1s);
  node_state_.shutdown_at = timeline_.wall() + 30s;
  anything_changed();
  pass(1s);
  EXPECT_TRUE(engine_.containers().empty());
  EXPECT_EQ(stored_status("a").reason, "Terminated");
}

}  // namespace
}  // namespace minion::executor
