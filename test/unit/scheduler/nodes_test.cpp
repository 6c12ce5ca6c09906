#include "harness.h"
#include "scheduler/core/nodes/node_writes.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::IsEmpty;

TEST(Nodes, ShowTheAgentsCapacityAndThoseAttributesThatAreValidLabels) {
  mesos::Agent source = agent("a", {{"rack", "r1"}, {"tags", ""}, {"a b", "x"}, {"path", "/x"}});
  source.resources.add(resource_group(4, 1024, "theirs"));
  const CoreHarness harness({source});
  const Node& node = *harness.nodes.at("a");
  EXPECT_EQ(node.capacity, (NodeSize{Millicpu(12'000), mebibytes(9216), mebibytes(1024)}));
  EXPECT_EQ(node.allocatable, (NodeSize{Millicpu(8000), mebibytes(8192), mebibytes(1024)}));
  EXPECT_TRUE(node.ready);
  StringMap attributes = node.meta.labels;
  std::erase_if(attributes, [](const auto& label) { return !label.first.starts_with("k8s."); });
  EXPECT_EQ(attributes, (StringMap{{"k8s.mesosphere.io/attribute-rack", "r1"},
                                   {"k8s.mesosphere.io/attribute-tags", ""}}));
  EXPECT_FALSE(encode_node_merge_patch(harness.plan("a")));
  EXPECT_FALSE(encode_node_status_patch(harness.plan("a"), WallTime()));
}

TEST(Nodes, LoseOurStaleLabelsAndKeepWhatOthersSet) {
  CoreHarness harness({agent("a", {{"rack", "r1"}})});
  harness.change_node("a", [](Node& node) {
    node.meta.resource_version = "7";
    node.meta.labels["team"] = "red";
    node.taints = {{"team", "red", "NoExecute", "2026-01-01T00:00:00Z"}};
  });
  harness.agents[0].attributes.clear();
  harness.agents[0].deactivated = true;
  harness.poll_master();
  EXPECT_EQ(encode_node_merge_patch(harness.plan("a")), json(R"({
      'metadata': {'labels': {'k8s.mesosphere.io/attribute-rack': null}, 'resourceVersion': '7'},
      'spec': {'taints': [
        {'key': 'team', 'value': 'red', 'effect': 'NoExecute', 'timeAdded': '2026-01-01T00:00:00Z'},
        {'key': 'k8s.mesosphere.io/deactivated', 'effect': 'NoSchedule'}]}})"));
}

TEST(Nodes, AreKeptReadyOnlyWhileNoMinionRunsThere) {
  CoreHarness harness;
  EXPECT_TRUE(harness.plan("a").keep_ready);
  harness.run("web");
  harness.change_node("a", [](Node& node) { node.ready = false; });
  EXPECT_FALSE(encode_node_status_patch(harness.plan("a"), WallTime()));
  harness.event(mesos::event::Failure{mesos::AgentId("a"), mesos::ExecutorId("minion-1")});
  EXPECT_TRUE(encode_node_status_patch(harness.plan("a"), WallTime()));
}

TEST(Nodes, LoseWhatAKubeletReportedWhileNoMinionRunsThere) {
  const Node left = decode_node(json(R"({'status': {'declaredFeatures': ['Old'], 'conditions': [
      {'type': 'DiskPressure', 'status': 'True'}, {'type': 'PIDPressure', 'status': 'Unknown'},
      {'type': 'KernelDeadlock', 'status': 'True'}]}})"));
  CoreHarness harness;
  harness.change_node("a", [&](Node& node) {
    node.pressures = left.pressures;
    node.reported_fields = left.reported_fields;
  });
  EXPECT_EQ(encode_node_status_patch(harness.plan("a"), WallTime()), json(R"({'status': {
      'declaredFeatures': null, 'conditions': [{'type': 'DiskPressure', '$patch': 'delete'},
      {'type': 'PIDPressure', '$patch': 'delete'}]}})"));
  harness.run("web");
  EXPECT_FALSE(encode_node_status_patch(harness.plan("a"), WallTime()));
}

TEST(Nodes, GetValidNames) {
  EXPECT_EQ(node_name_for("Agent_1.Example.COM."), "agent-1.example.com");
  EXPECT_EQ(node_name_for("10.0.0.5"), "10.0.0.5");
  EXPECT_EQ(node_name_for("-a..b-"), "a.b");
  EXPECT_EQ(node_name_for("__"), "");
}

TEST(Nodes, AreNotSharedByTwoAgentsWithOneHostName) {
  CoreHarness harness({agent("z")});
  harness.agents.push_back(agent("a"));
  harness.agents.back().hostname = "Z";
  harness.poll_master();
  EXPECT_TRUE(contains(harness.last_warning("Z"), "another agent has the node name z"));
  EXPECT_EQ(harness.run("first").agent.str(), "z");
  EXPECT_EQ(harness.run("second").agent.str(), "z");
}

TEST(Nodes, ThatOthersMadeAreLeftAlone) {
  CoreHarness harness(std::vector<mesos::Agent>{});
  harness.change_node("a", [](Node& /*node*/) {});
  harness.agents = {agent("a")};
  harness.poll_master();
  harness.pass(1h);
  EXPECT_THAT(harness.core().node_plans(), IsEmpty());
  EXPECT_TRUE(contains(harness.place(pod_json("web")), "was not made by this scheduler"));
}

TEST(Nodes, PassToAnAgentThatReturnsUnderANewIdAlongWithTheirPods) {
  CoreHarness harness;
  const Launch old = harness.run("web");
  harness.update(old, {.state = mesos::TaskState::kUnreachable});
  harness.executors.clear();
  harness.agents[0].id = mesos::AgentId("reborn");
  harness.poll_master();
  EXPECT_EQ(harness.nodes.at("a")->meta.annotation("k8s.mesosphere.io/slaveId"), "reborn");

  harness.core().pod_read(kube::Uid("web"), harness.pod("web"), harness.now());
  harness.decide();
  harness.pass(1s);
  harness.offer();
  EXPECT_EQ(harness.take_launches().at(0).agent.str(), "reborn");
}

TEST(Nodes, AreRemovedOnlyAfterTheMasterHasLongLackedTheirAgent) {
  CoreHarness harness;
  harness.agents.clear();
  harness.poll_master();
  harness.pass(9min);
  harness.core().mesos_lost(harness.now());
  harness.pass(9min);
  harness.subscribe();
  EXPECT_FALSE(harness.plan("a").remove);
  harness.pass(10min);
  harness.poll_master();
  EXPECT_TRUE(harness.plan("a").remove);
}

TEST(Nodes, OfAnAgentThatTheMasterGivesUpAreNotReadyNorAreTheirPods) {
  CoreHarness harness;
  harness.settle(pod_json("web"));
  const std::vector<mesos::Agent> agents = std::exchange(harness.agents, {});
  harness.poll_master();
  const NodePlan plan = harness.plan("a");
  const Json patch = encode_node_merge_patch(plan);
  EXPECT_EQ(patch["metadata"].size(), 1) << "only the resourceVersion";
  EXPECT_FALSE(decode_node(encode_node_status_patch(plan, {})).ready);
  EXPECT_TRUE(encode_node_status_patch(plan, {}));
  harness.change_node("a", [&](Node& node) { node.taints = decode_node(patch).taints; });
  EXPECT_EQ(harness.take<action::SetConditionFalse>().at(0).reason, "MesosAgentUnreachable");

  harness.agents = agents;
  harness.poll_master();
  EXPECT_THAT(harness.plan("a").taints, testing::IsEmpty());
}

TEST(Nodes, StayReadyWhileTheAgentsOfAMasterThatHasForgottenThemMayReturn) {
  CoreHarness harness;
  harness.core().mesos_lost(harness.now());
  harness.agents.clear();
  harness.subscribe();
  harness.evictions(90s);
  EXPECT_FALSE(harness.plan("a").unreachable);
  harness.evictions(30s);
  EXPECT_TRUE(harness.plan("a").unreachable);
}

TEST(Nodes, OfAgentsThatTheSelectorLeavesOutGoOnceNothingRunsThere) {
  CoreHarness harness({agent("a"), agent("b"), agent("c", {{"rack", "r1"}})});
  harness.run("web");
  Settings settings = test_settings();
  settings.agent_selector = parse_selector("rack=r1").value();
  harness.restart(settings);
  EXPECT_FALSE(harness.plan("a").remove);
  EXPECT_THAT(harness.plan("a").taints, testing::ElementsAre("k8s.mesosphere.io/excluded"));
  EXPECT_TRUE(harness.plan("b").remove);
  EXPECT_EQ(harness.place(pod_json("next")), "c");

  // The poll that shows an agent's return does not list the executors.
  const std::vector<mesos::Agent> agents = std::exchange(harness.agents, {});
  harness.poll_master();
  harness.core().master_polled({.asked_at = harness.now(), .agents = agents}, harness.now());
  EXPECT_FALSE(harness.plan("a").remove);
}

}  // namespace
}  // namespace minion::scheduler
