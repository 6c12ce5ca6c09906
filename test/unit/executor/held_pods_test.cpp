#include "executor/node/held_pods.h"

#include "executor/pods/pod_manager.h"
#include "fake_node.h"

namespace minion::executor {
namespace {

using testing::ElementsAre;

std::string spec_with_argument(Bytes size) {
  return fmt::format(R"("containers": [{{"name": "a", "image": "i:1", "args": ["{}"]}}])",
                     std::string(static_cast<std::size_t>(size.count), 'x'));
}

class Held : public WithNodeContext {
 protected:
  void containers_changed(const kube::Uid& pod) override {
    if (manager_) manager_->containers_changed(pod);
  }
  void anything_changed() override {
    next_sync_.after(0s, [this] {
      if (manager_) manager_->sync({.manifests_known = true, .api_known = connection_.synced()});
    });
  }

  void start_manager() {
    manager_.emplace(make_context(), "n1", static_source_, nullptr, directory_.path("kubelet"),
                     [this] { anything_changed(); });
    anything_changed();
  }

  void need(std::set<kube::Uid> known, std::set<kube::Uid> started = {}) {
    connection_.held_pods.set_needs({false, std::move(known), std::move(started)});
  }
  const kube::Pod& held(const std::string& pod) { return *connection_.pods.find("ns/" + pod); }

  void annotate(const std::string& pod, const std::string& key, const std::string& value) {
    Json object = api_.find("pods", pod);
    Json metadata = object["metadata"];
    metadata.set("annotations", Json(metadata["annotations"]).set(key, value));
    api_.put("pods", object.set("metadata", metadata));
  }

  Timer next_sync_{loop_};
  StaticPodSource static_source_{loop_, machine_.options, false, std::nullopt, [] {}};
  std::optional<PodManager> manager_;
};

TEST_F(Held, APodIsWholeOnlyWhileItIsNeeded) {
  need({});
  bind_pod("a");
  annotate("a", "bulk", "x");
  pass(1s);
  EXPECT_TRUE(held("a").spec.containers.empty());
  EXPECT_FALSE(held("a").meta.annotations.contains("bulk"));

  api_.reachable = false;
  need({uid_of("a")});
  pass(5s);
  EXPECT_TRUE(connection_.held_pods.is_being_read(uid_of("a")));
  api_.reachable = true;
  pass(1min);
  need({uid_of("a")});
  EXPECT_FALSE(connection_.held_pods.is_being_read(uid_of("a")));
  EXPECT_EQ(held("a").spec.containers.at(0).image, "i:1");

  need({});
  EXPECT_TRUE(held("a").spec.containers.empty());
}

TEST_F(Held, APodThatDoesNotChangeIsReadWhenItGetsATask) {
  need({});
  bind_pod("a");
  pass(1s);
  need({uid_of("a")});
  pass(1s);
  EXPECT_EQ(held("a").spec.containers.size(), 1);
}

TEST_F(Held, AMirrorPodIsHeldWithoutItsSpec) {
  bind_pod("a");
  annotate("a", std::string(kube::kMirrorAnnotation), "hash");
  pass(1s);
  EXPECT_TRUE(held("a").is_mirror());
  EXPECT_TRUE(held("a").spec.containers.empty());
}

TEST_F(Held, OnlyAPodAboveTheBoundIsRefused) {
  start_manager();
  bind_pod("a", spec_with_argument(kLargestPod));
  bind_pod("b", spec_with_argument(mebibytes(1)));
  pass(5s);
  EXPECT_THAT(running(), ElementsAre("b/a"));
  EXPECT_EQ(stored_status("a").phase, kube::Phase::kFailed);
  EXPECT_EQ(stored_status("a").reason, "PodTooLarge");
  EXPECT_THAT(stored_status("a").message, testing::HasSubstr("the most is 2 MiB"));
  EXPECT_TRUE(held("a").spec.containers.empty());
}

TEST_F(Held, ARunningPodThatGrowsPastTheBoundRunsOnAsItWas) {
  start_manager();
  bind_pod("a");
  pass(1s);
  const ContainerId id = running_id("a");
  annotate("a", "bulk", std::string(static_cast<std::size_t>(kLargestPod.count), 'x'));
  pass(5s);
  EXPECT_EQ(running_id("a"), id);
  EXPECT_FALSE(held("a").meta.annotations.contains("bulk"));
  EXPECT_EQ(count_events("PodTooLarge"), 1);
  api_.delete_pod("a", 30s);
  pass(5s);
  EXPECT_FALSE(exists("a"));
}

TEST_F(Held, APodAboveTheBoundThatAnEarlierExecutorStartedIsKept) {
  bind_pod("a", spec_with_argument(kLargestPod));
  pass(1s);
  EXPECT_TRUE(connection_.held_pods.refusal_of(uid_of("a")));
  need({}, {uid_of("a")});
  pass(1s);
  EXPECT_FALSE(connection_.held_pods.refusal_of(uid_of("a")));
  EXPECT_EQ(held("a").spec.containers.at(0).image, "i:1");
}

}  // namespace
}  // namespace minion::executor
