// What the scheduler makes of each node's pod network, and of a change of mode.
#include "harness.h"
#include "scheduler/core/nodes/node_writes.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

// A minion of the first release runs the pod "old" on agent a.
class NetworkModes : public testing::Test {
 protected:
  NetworkModes() { harness_.poll_master(); }

  bool is_mixed() {
    harness_.poll_master();
    harness_.poll_master();
    harness_.poll_master();
    return harness_.core().has_mixed_networks();
  }
  void end_old_minion() {
    harness_.end(old_);
    harness_.executors.clear();
    harness_.poll_master();
    harness_.poll_master();
  }
  void report(const std::string& node_name, bool holds, const char* reason = "") {
    harness_.change_node(node_name, [&](Node& node) {
      node.network_condition = {contract::kPodNetworkCondition, holds, reason,
                                "port 4789\nis shut"};
    });
  }
  std::string network_of(const std::string& node) const {
    return kube::Meta{.annotations = harness_.plan(node).annotations}.annotation(
        contract::kPodNetworkAnnotation);
  }
  static Json web_on(const std::string& node, const std::string& name = "web") {
    return pod_json(name, container("'ports': [{'containerPort': 80}]") +
                              ", 'nodeSelector': {'kubernetes.io/hostname': '" + node + "'}");
  }

  CoreHarness harness_{{agent("a"), agent("b")}};
  Launch old_ = harness_.settle(web_on("a", "old"));
};

TEST_F(NetworkModes, ANodeNamesTheNetworkOfTheMinionThatRunsThere) {
  harness_.restart(settings_for_network("overlay"));
  EXPECT_EQ(network_of("b"), "");
  harness_.settle(web_on("b"));
  EXPECT_EQ(network_of("a"), "bridge");
  EXPECT_EQ(network_of("b"), "overlay");
  end_old_minion();
  EXPECT_EQ(network_of("a"), "");
}

TEST_F(NetworkModes, FalseConditionsShowInHealthAndGoWithTheirMinion) {
  harness_.settle(web_on("b"));
  harness_.poll_master();
  report("a", false, contract::kNetworkSetupFailed);
  report("b", false, contract::kPeersUnreachable);
  EXPECT_THAT(harness_.plan("a").taints, ElementsAre(kNoPodNetworkTaint));
  EXPECT_THAT(harness_.plan("b").taints, IsEmpty());
  ASSERT_THAT(harness_.core().network_problems(), SizeIs(1));
  EXPECT_THAT(
      harness_.core().network_problems()[0],
      testing::MatchesRegex("the pod network does not work on 2 Nodes, such as a: [^\n]*shut"));

  end_old_minion();
  EXPECT_THAT(harness_.plan("a").taints, IsEmpty());
  EXPECT_EQ(encode_node_status_patch(harness_.plan("a"), {})["status"]["conditions"],
            json("[{'type': 'PodNetworkReady', '$patch': 'delete'}]"));
  EXPECT_THAT(harness_.core().network_problems(), ElementsAre(testing::HasSubstr("the Node b")));
}

TEST_F(NetworkModes, AnEarlierMinionsConditionIsNotTakenForTheNewOnes) {
  report("a", true);
  EXPECT_FALSE(harness_.plan("a").clear_network_conditions);
  harness_.change_node("a", [](Node& node) {
    node.meta.annotations[std::string(contract::kExecutorIdAnnotation)] = "minion-0";
  });
  EXPECT_TRUE(harness_.plan("a").clear_network_conditions);
}

TEST_F(NetworkModes, OnlyTheAddressSpaceAndTheKindOfEndpointsMakeThemMixed) {
  EXPECT_FALSE(is_mixed());
  for (const auto& [network, host_ports, expected] : {std::tuple("bridge", true, false),
                                                      {"bridge", false, true},
                                                      {"routed", true, true},
                                                      {"weave", true, true}}) {
    harness_.restart(settings_for_network(network, host_ports));
    EXPECT_EQ(is_mixed(), expected) << network << " " << host_ports;
  }
  EXPECT_TRUE((NetworkMode{"overlay", false}.agrees_with({"routed", false})));
}

TEST_F(NetworkModes, StayMixedUntilTheLastNodesNewMinionHasAWorkingNetwork) {
  harness_.restart(settings_for_network("overlay"));
  EXPECT_TRUE(harness_.core().has_mixed_networks());
  harness_.change_node(
      "a", [](Node& node) { node.meta.annotations.emplace(kRetireAnnotation, kRetireIfOutdated); });
  end_old_minion();
  EXPECT_TRUE(is_mixed());
  EXPECT_THAT(harness_.settle(web_on("a")).placement.ports, SizeIs(1));
  EXPECT_TRUE(is_mixed());
  report("a", false, contract::kPeersUnreachable);
  EXPECT_TRUE(is_mixed());

  harness_.restart(settings_for_network("overlay"));
  harness_.core().resume_mixed_networks(harness_.now());
  EXPECT_TRUE(is_mixed());
  report("a", true);
  EXPECT_FALSE(is_mixed());
  EXPECT_THAT(harness_.settle(web_on("a", "later")).placement.ports, IsEmpty());
}

TEST_F(NetworkModes, StayMixedWithoutAMasterOrWhileALostAgentMayReturn) {
  harness_.restart(settings_for_network("overlay"));
  harness_.core().mesos_lost(harness_.now());
  harness_.pass(1h);
  EXPECT_TRUE(harness_.core().has_mixed_networks());
  harness_.agents.erase(harness_.agents.begin());
  harness_.subscribe();
  EXPECT_TRUE(is_mixed());
  harness_.delete_node("a");
  EXPECT_FALSE(is_mixed());
}

TEST_F(NetworkModes, AReadyMinionWithoutMesosCountsAndChangesWhatWaitingPodsGet) {
  end_old_minion();
  harness_.restart(settings_for_network("overlay"));
  harness_.put_pod(web_on("b"));
  harness_.change_node("edge", [](Node& node) { node.ready = true; });
  EXPECT_FALSE(is_mixed());
  harness_.change_node("edge", [](Node& node) { node.has_minion_version = true; });
  EXPECT_TRUE(is_mixed());
  harness_.pass(1s);
  harness_.offer();
  EXPECT_THAT(harness_.take_launches().back().placement.ports, SizeIs(1));

  harness_.poll_master();
  report("a", true);
  report("b", true);
  harness_.change_node("edge", [](Node& node) {
    node.meta.annotations.emplace(contract::kPodNetworkAnnotation, "routed");
  });
  EXPECT_FALSE(is_mixed());
}

TEST(NodePorts, KeepAMinionOnEveryAgentUnlessTheOperatorChoosesOtherwise) {
  for (const bool everywhere : {true, false}) {
    Settings settings = test_settings();
    settings.node_ports_on_all_agents = everywhere;
    CoreHarness harness({agent("a"), agent("b")}, settings);
    const auto offer_after = [&](Duration time) {
      harness.pass(time);
      harness.poll_master();
      harness.offer();
      return harness.take_launches();
    };
    harness.put_service("web", "'ports': [{'port': 80}]");
    EXPECT_THAT(offer_after(1s), IsEmpty());
    harness.put_service("web", "'ports': [{'port': 80}], 'healthCheckNodePort': 30001");
    const std::vector<Launch> minions = offer_after(1s);
    EXPECT_THAT(minions, SizeIs(everywhere ? 2 : 0));
    for (const Launch& each : minions) harness.update(each, {.state = mesos::TaskState::kRunning});
    offer_after(1h);
    EXPECT_THAT(harness.take<mesos::call::Shutdown>(), IsEmpty());

    harness.put_service("web", "");
    offer_after(1h);
    EXPECT_THAT(harness.take<mesos::call::Shutdown>(), SizeIs(minions.size()));
  }
}

}  // namespace
}  // namespace minion::scheduler
