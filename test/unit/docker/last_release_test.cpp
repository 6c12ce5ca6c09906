#include "support/last_release.h"

#include "docker/fake_docker.h"
#include "executor/runtime/docker/networks.h"
#include "executor/runtime/docker/translate.h"
#include "support/results.h"

namespace minion::executor::docker {
namespace {

namespace released = test::released;

class LastRelease : public testing::Test {
 protected:
  static constexpr const char* kWebSandbox =
      "bcb65ef881bdbe8f5cd63defac5021f187c5c72c64a6528b76b0fbb57b244077";

  // labels_of() also checks the container's name.
  static Labels read_labels(std::string_view file) {
    return labels_of(api::decode_summary(released::json(file))).value();
  }

  static void expect_under_mesos(const Owner& owner) {
    EXPECT_EQ(owner.instance.id, released::kInstance);
    EXPECT_EQ(owner.instance.mesos_container_id, released::kInstance);
    EXPECT_EQ(owner.instance.root_dir, released::sandbox());
    EXPECT_EQ(owner.instance.runtime_dir, "/run/minion");
    EXPECT_EQ(owner.instance.disk_dir(), released::sandbox() + "/pods");
    EXPECT_EQ(owner.cgroup, std::string("/mesos/") + released::kInstance);
  }

  // That release gave a pod no cgroup of its own.
  static void expect_directly_beneath_its_owner(const Labels& labels) {
    EXPECT_EQ(labels.cgroup_plan.method, CgroupPlan::Method::kParent);
    EXPECT_EQ(labels.cgroup_plan.cgroup, labels.owner.cgroup);
    EXPECT_EQ(labels.cgroup_plan.over_memory, cgroups::OverMemory::kKill);
    EXPECT_EQ(labels.placement, Placement());
  }

  Loop loop_;
  test::FakeDocker server_{loop_};
};

TEST_F(LastRelease, ARestartedContainer) {
  const Labels labels = read_labels("docker/container.json");
  expect_under_mesos(labels.owner);
  expect_directly_beneath_its_owner(labels);
  EXPECT_EQ(labels.identity,
            (ContainerIdentity{kube::Uid(released::kWebUid), "default", "web", "main", 1, 1,
                               ContainerId(kWebSandbox), "minion.test/busybox:1", 7s, false}));
  EXPECT_EQ(labels.limits, (ContainerLimits{Millicpu(100), Millicpu(200), mebibytes(32)}));
  EXPECT_EQ(labels.image_digest, "");
}

TEST_F(LastRelease, APodSandbox) {
  const Labels labels = read_labels("docker/pod-sandbox.json");
  expect_under_mesos(labels.owner);
  expect_directly_beneath_its_owner(labels);
  EXPECT_EQ(labels.identity,
            (ContainerIdentity{
                kube::Uid(released::kWebUid), "default", "web", "POD", 0, 0, {}, "", 7s, false}));
  EXPECT_TRUE(labels.identity.is_sandbox());
  EXPECT_EQ(labels.limits, ContainerLimits());
}

TEST_F(LastRelease, AStaticPodsContainerWithoutMesos) {
  const Labels labels = read_labels("docker/static-container.json");
  EXPECT_EQ(labels.owner.instance.id, "local-d916b01ce7d128db");
  EXPECT_FALSE(labels.owner.instance.under_mesos());
  EXPECT_EQ(labels.owner.instance.journal_dir(), "/var/lib/minion/pods");
  EXPECT_EQ(labels.owner.instance.runtime_dir, "/run/minion");
  EXPECT_EQ(labels.owner.cgroup, "/pods");
  expect_directly_beneath_its_owner(labels);
  const ContainerId sandbox("c51f0c054f1ffbc2e797a18a65f46c2f6d7fc43c897f67bbfe2b9594d501c69b");
  EXPECT_EQ(labels.identity,
            (ContainerIdentity{kube::Uid(released::kCacheUid), "default", "cache-node-1", "main", 0,
                               0, sandbox, "minion.test/busybox:1", 20s, true}));
  EXPECT_EQ(labels.limits, (ContainerLimits{Millicpu(100), Millicpu(100), mebibytes(16)}));
}

// This runs no sweep, since that would remove files from the /run/minion that the record names.
TEST_F(LastRelease, TheRecordForSweeping) {
  const Json record = released::json(fmt::format("runtime/pods/{}.json", released::kInstance));
  expect_under_mesos(decode_owner(record.string_map()).value());
}

TEST_F(LastRelease, TheRoutedNetworkIsRemovedOnceNoPodIsOnIt) {
  Json network = released::json("docker/network.json");
  int removals = 0;
  server_.handler = [&](const std::string& request) {
    if (request.starts_with("DELETE")) ++removals;
    return test::FakeDocker::Reply{200, network.dump()};
  };
  const test::TempDir root;
  Engine engine(loop_, server_.socket(), {{.root_dir = root.path()}}, 0,
                [](const kube::Uid& /*pod*/) {});
  const auto removals_after_a_sweep = [&] {
    EXPECT_TRUE(
        test::succeeded(run_until_done(loop_, remove_unused_routed_network(engine.client))));
    return removals;
  };
  network.set("Containers", Json().set("a-sandbox", Json::object()));
  EXPECT_EQ(removals_after_a_sweep(), 0);
  network.set("Containers", Json::object());
  EXPECT_EQ(removals_after_a_sweep(), 1);
  network.set("Labels", Json::object());
  EXPECT_EQ(removals_after_a_sweep(), 1);
}

}  // namespace
}  // namespace minion::executor::docker
