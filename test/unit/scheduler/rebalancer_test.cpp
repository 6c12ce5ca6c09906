#include "harness.h"

namespace minion::scheduler {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Pods are put on agent a while agent b is cordoned.
class Rebalancing : public testing::Test {
 protected:
  Rebalancing() { cordon_b(true); }

  static Settings every_minute() {
    Settings settings = test_settings();
    settings.rebalance_interval = 1min;
    return settings;
  }
  static Json owned(const std::string& name, const std::string& spec,
                    const std::string& kind = "ReplicaSet") {
    return pod_json(name, spec,
                    "'labels': {'app': 'web'}, 'ownerReferences': [{'uid': 'owner', 'kind': '" +
                        kind + "', 'controller': true}]");
  }
  void cordon_b(bool cordoned) {
    harness_.change_node("b", [&](Node& node) { node.cordoned = cordoned; });
  }
  void move_disk_to(const std::string& name) {
    for (const std::string each : {"a", "b"}) {
      harness_.change_node(
          each, [&](Node& node) { node.meta.labels["disk"] = each == name ? "ssd" : ""; });
    }
  }

  const std::string needs_disk_ = "'nodeSelector': {'disk': 'ssd'}";
  CoreHarness harness_{{agent("a"), agent("b")}, every_minute()};
};

TEST_F(Rebalancing, MovesOnePodAtATimeAndOnlyWhenItHasSomewhereToGo) {
  move_disk_to("a");
  const Launch first = harness_.settle(owned("web-1", needs_disk_));
  harness_.settle(owned("web-2", needs_disk_));
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  move_disk_to("b");
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  cordon_b(false);
  harness_.held_by_others[mesos::AgentId("b")].add(resource_group(8, 0));
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  harness_.held_by_others.clear();
  EXPECT_THAT(harness_.evictions(59s), IsEmpty());
  EXPECT_THAT(harness_.evictions(1s), ElementsAre("web-1"));
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  harness_.end(first);
  harness_.put_budget("web", "web", 0);
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  harness_.put_budget("web", "web", 1);
  EXPECT_THAT(harness_.evictions(1min), ElementsAre("web-2"));
}

TEST_F(Rebalancing, GoesOnWhereTheLastRoundStopped) {
  move_disk_to("a");
  harness_.settle(owned("web-last", needs_disk_));
  cordon_b(false);
  for (const std::string name : {"a", "b"}) {
    const std::string spec =
        container("'resources': {'requests': {'cpu': '10m', 'memory': '1Mi'}}") +
        ", 'nodeSelector': {'kubernetes.io/hostname': '" + name + "'}";
    for (int i = 0; i < 100; ++i) harness_.settle(owned(fmt::format("{}-{}", name, i), spec));
  }
  move_disk_to("b");
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  EXPECT_THAT(harness_.evictions(1min), ElementsAre("web-last"));
}

TEST_F(Rebalancing, LeavesPodsThatNobodyWouldReplaceAndIsOffByDefault) {
  move_disk_to("a");
  harness_.settle(pod_json("bare", needs_disk_));
  harness_.settle(owned("pinned", needs_disk_ + ", 'nodeName': 'a'"));
  harness_.settle(owned("daemon", needs_disk_, "DaemonSet"));
  harness_.settle(owned("job", needs_disk_ + ", 'restartPolicy': 'OnFailure'", "Job"));
  move_disk_to("b");
  cordon_b(false);
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());

  move_disk_to("a");
  harness_.settle(owned("web", needs_disk_));
  move_disk_to("b");
  harness_.restart();
  EXPECT_THAT(harness_.evictions(1h), IsEmpty());
  harness_.restart(every_minute());
  EXPECT_THAT(harness_.evictions(1min), ElementsAre("web"));
}

TEST_F(Rebalancing, RestoresASpreadAndThenRests) {
  const std::string spread =
      "'topologySpreadConstraints': [{'labelSelector': {'matchLabels': {'app': 'web'}}, "
      "'topologyKey': 'zone', 'maxSkew': 1}]";
  harness_.change_node("a", [](Node& node) { node.meta.labels["zone"] = "east"; });
  const Launch first = harness_.settle(owned("web-1", spread));
  harness_.settle(owned("web-2", spread));
  harness_.change_node("b", [](Node& node) { node.meta.labels["zone"] = "west"; });
  cordon_b(false);
  EXPECT_THAT(harness_.evictions(1min), ElementsAre("web-1"));
  harness_.end(first);
  EXPECT_EQ(harness_.settle(owned("web-3", spread)).placement.node_name, "b");
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
}

TEST_F(Rebalancing, SeparatesPodsWhoseAntiAffinityHasComeToMatch) {
  harness_.settle(pod_json("noisy"));
  harness_.settle(
      owned("web",
            "'affinity': {'podAntiAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': "
            "[{'labelSelector': {'matchLabels': {'app': 'web'}}, 'topologyKey': "
            "'kubernetes.io/hostname'}]}}"));
  cordon_b(false);
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  harness_.put_pod(pod_json("noisy", "'nodeName': 'a'", "'labels': {'app': 'web'}"));
  EXPECT_THAT(harness_.evictions(1min), ElementsAre("web"));
}

TEST_F(Rebalancing, RelievesAnOvercommittedNodeUnlessThatOvercommitsAnother) {
  const auto limited = [](const std::string& memory) {
    return container("'resources': {'requests': {'memory': '64Mi'}, 'limits': {'memory': '" +
                     memory + "'}}");
  };
  harness_.settle(owned("huge", limited("9Gi")));
  cordon_b(false);
  EXPECT_THAT(harness_.evictions(1min), IsEmpty());
  cordon_b(true);
  harness_.settle(owned("web", limited("1Gi")));
  cordon_b(false);
  EXPECT_THAT(harness_.evictions(1min), ElementsAre("web"));
}

}  // namespace
}  // namespace minion::scheduler
