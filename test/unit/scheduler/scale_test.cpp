// Clusters with more than the 100 agents on which one pod is compared.
#include "harness.h"

namespace minion::scheduler {
namespace {

using test::contains;

std::vector<mesos::Agent> many_agents() {
  std::vector<mesos::Agent> agents;
  for (int i = 100; i < 450; ++i) agents.push_back(agent(fmt::format("n{}", i)));
  return agents;
}

std::set<mesos::AgentId> agents_used_by(int pods, Strategy strategy) {
  Settings settings = test_settings();
  settings.strategy = strategy;
  CoreHarness harness(many_agents(), settings);
  for (int i = 0; i < pods; ++i) harness.put_pod(pod_json(fmt::format("p{}", i), requests("1")));
  harness.pass(1s);
  harness.offer();
  const std::vector<Launch> launches = harness.take_launches();
  EXPECT_EQ(std::ssize(launches), pods);
  std::set<mesos::AgentId> used;
  for (const Launch& launch : launches) used.insert(launch.agent);
  return used;
}

TEST(LargeCluster, StillSpreadsAndPacks) {
  EXPECT_EQ(agents_used_by(200, Strategy::kSpread).size(), 200U);
  EXPECT_EQ(agents_used_by(70, Strategy::kPack).size(), 10U);
}

TEST(LargeCluster, FindsTheOneNodeThatAPodNeedsOrPrefers) {
  CoreHarness harness(many_agents());
  const std::string expression =
      "{'matchExpressions': [{'key': 'kubernetes.io/hostname', 'operator': 'In', 'values': ['";
  for (const std::string node : {"n100", "n275", "n449"}) {
    EXPECT_EQ(harness.place(pod_json("needs-" + node,
                                     "'nodeSelector': {'kubernetes.io/hostname': '" + node + "'}")),
              node);
    EXPECT_EQ(
        harness.place(pod_json("prefers-" + node,
                               fmt::format("'affinity': {{'nodeAffinity': {{"
                                           "'preferredDuringSchedulingIgnoredDuringExecution': "
                                           "[{{'weight': 1, 'preference': {}{}']}}]}}}}]}}}}",
                                           expression, node))),
        node);
  }
}

TEST(LargeCluster, TellsEachOfManyUnschedulablePodsItsOwnReason) {
  CoreHarness harness(many_agents());
  for (int i = 0; i < 200; ++i) {
    harness.put_pod(pod_json(fmt::format("p{}", i), requests(std::to_string(9 + i))));
  }
  harness.change_node("n449", [](Node& node) { node.cordoned = true; });
  harness.pass(15s);
  for (int i = 0; i < 200; ++i) {
    const std::string reason = harness.last_warning(fmt::format("p{}", i));
    EXPECT_TRUE(contains(reason, fmt::format("needs {} of CPU", Millicpu((9 + i) * 1000))));
    EXPECT_TRUE(contains(reason, "), 1 node(s) were unschedulable (cordoned)."));
  }
}

TEST(LargeCluster, ASampleHasAgentsOfEveryZone) {
  std::vector<mesos::Agent> agents = many_agents();
  for (std::size_t i = 0; i < agents.size(); ++i) agents[i].zone = std::to_string(i / 120);
  Settings settings = test_settings();
  settings.strategy = Strategy::kPack;
  CoreHarness harness(agents, settings);
  std::set<std::string> zones;
  for (const char* name : {"a", "b", "c"}) {
    const Launch launch = harness.settle(
        pod_json(name,
                 "'topologySpreadConstraints': [{'topologyKey': 'topology.kubernetes.io/zone', "
                 "'maxSkew': 1, 'whenUnsatisfiable': 'ScheduleAnyway', "
                 "'labelSelector': {'matchLabels': {'app': 'web'}}}]",
                 "'labels': {'app': 'web'}"));
    zones.insert(harness.nodes.at(launch.placement.node_name)->meta.label(kZoneLabel));
  }
  EXPECT_EQ(zones.size(), 3U);
}

TEST(LargeCluster, AsksForOffersOnlyOnceEveryPodHasBeenLookedAt) {
  CoreHarness harness(many_agents());
  const auto submit = [&](const std::string& name, const std::string& spec) {
    const auto pod = std::make_shared<const Pod>(decode_pod(pod_json(name, spec)));
    harness.core().pod_changed(nullptr, pod, harness.now());
  };
  harness.pass(1s);
  submit("humble", requests("1"));
  for (int i = 0; i < 300; ++i) submit(fmt::format("p{}", i), requests(std::to_string(9 + i)));
  submit("urgent", requests("1") + ", 'priority': 100");
  harness.forget_actions();
  while (harness.take<mesos::call::Revive>().empty()) harness.decide();
  harness.offer();
  EXPECT_EQ(harness.take_launches().size(), 2U);
}

TEST(LargeCluster, APodThatNamesItsNodeIsTestedOnlyThere) {
  CoreHarness harness(many_agents());
  const std::string reason = harness.place(pod_json(
      "daemon", requests("9") +
                    ", 'affinity': {'nodeAffinity': "
                    "{'requiredDuringSchedulingIgnoredDuringExecution': {'nodeSelectorTerms': "
                    "[{'matchFields': [{'key': 'metadata.name', 'operator': 'In', "
                    "'values': ['n200']}]}]}}}"));
  EXPECT_TRUE(
      contains(reason, "0/1 nodes are available: 1 Insufficient cpu (the pod needs 9 of CPU"));
}

TEST(LargeCluster, APodThatFindsNoRoomHoldsUpOnlyItsReplicas) {
  CoreHarness harness({agent("a")});
  for (const std::string name : {"a", "b", "c"}) harness.put_pod(pod_json(name, requests("5")));
  harness.put_pod(pod_json("d", requests("1")));
  harness.pass(1s);
  harness.offer();
  std::vector<std::string> launched;
  for (const Launch& launch : harness.take_launches())
    launched.push_back(launch.placement.pod_name);
  EXPECT_THAT(launched, testing::ElementsAre("a", "d"));
}

}  // namespace
}  // namespace minion::scheduler
