#include "bench.h"
#include "scheduler/core/node_writes.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::IsEmpty;

TEST(Nodes, ShowTheAgentsCapacityAndThoseAttributesThatAreValidLabels) {
  mesos::Agent source = agent("a", {{"rack", "r1"}, {"tags", ""}, {"a b", "x"}, {"path", "/x"}});
  source.resources.add(lot(4, 1024, "theirs"));
  const Bench bench({source});
  const Node& node = *bench.nodes.at("a");
  EXPECT_EQ(node.capacity, (NodeSize{Millicpu(12'000), mebibytes(9216), mebibytes(1024)}));
  EXPECT_EQ(node.allocatable, (NodeSize{Millicpu(8000), mebibytes(8192), mebibytes(1024)}));
  EXPECT_TRUE(node.ready);
  StringMap attributes = node.meta.labels;
  std::erase_if(attributes, [](const auto& label) { return !label.first.starts_with("k8s."); });
  EXPECT_EQ(attributes, (StringMap{{"k8s.mesosphere.io/attribute-rack", "r1"},
                                   {"k8s.mesosphere.io/attribute-tags", ""}}));
  EXPECT_FALSE(encode_node_merge_patch(bench.plan("a")));
  EXPECT_FALSE(encode_node_status_patch(bench.plan("a"), WallTime()));
}

TEST(Nodes, LoseOurStaleLabelsAndKeepWhatOthersSet) {
  Bench bench({agent("a", {{"rack", "r1"}})});
  bench.change_node("a", [](Node& node) {
    node.meta.resource_version = "7";
    node.meta.labels["team"] = "red";
    node.taints = {{"team", "red", "NoExecute", "2026-01-01T00:00:00Z"}};
  });
  bench.agents[0].attributes.clear();
  bench.agents[0].deactivated = true;
  bench.survey();
  EXPECT_EQ(encode_node_merge_patch(bench.plan("a")), json(R"({
      'metadata': {'labels': {'k8s.mesosphere.io/attribute-rack': null}, 'resourceVersion': '7'},
      'spec': {'taints': [
        {'key': 'team', 'value': 'red', 'effect': 'NoExecute', 'timeAdded': '2026-01-01T00:00:00Z'},
        {'key': 'k8s.mesosphere.io/deactivated', 'effect': 'NoSchedule'}]}})"));
}

TEST(Nodes, AreKeptReadyOnlyWhileNoMinionRunsThere) {
  Bench bench;
  EXPECT_TRUE(bench.plan("a").stand_in);
  bench.run("web");
  bench.change_node("a", [](Node& node) { node.ready = false; });
  EXPECT_FALSE(encode_node_status_patch(bench.plan("a"), WallTime()));
  bench.event(mesos::event::Failure{mesos::AgentId("a"), mesos::ExecutorId("minion-1")});
  EXPECT_TRUE(encode_node_status_patch(bench.plan("a"), WallTime()));
}

TEST(Nodes, LoseWhatAKubeletReportedWhileNoMinionRunsThere) {
  const Node left = decode_node(json(R"({'status': {'declaredFeatures': ['Old'], 'conditions': [
      {'type': 'DiskPressure', 'status': 'True'}, {'type': 'PIDPressure', 'status': 'Unknown'},
      {'type': 'KernelDeadlock', 'status': 'True'}]}})"));
  Bench bench;
  bench.change_node("a", [&](Node& node) {
    node.pressures = left.pressures;
    node.reported_fields = left.reported_fields;
  });
  EXPECT_EQ(encode_node_status_patch(bench.plan("a"), WallTime()), json(R"({'status': {
      'declaredFeatures': null, 'conditions': [{'type': 'DiskPressure', '$patch': 'delete'}]}})"));
  bench.run("web");
  EXPECT_FALSE(encode_node_status_patch(bench.plan("a"), WallTime()));
}

TEST(Nodes, GetValidNames) {
  EXPECT_EQ(node_name_for("Agent_1.Example.COM."), "agent-1.example.com");
  EXPECT_EQ(node_name_for("10.0.0.5"), "10.0.0.5");
  EXPECT_EQ(node_name_for("-a..b-"), "a.b");
  EXPECT_EQ(node_name_for("__"), "");
}

TEST(Nodes, AreNotSharedByTwoAgentsWithOneHostName) {
  Bench bench({agent("z")});
  bench.agents.push_back(agent("a"));
  bench.agents.back().hostname = "Z";
  bench.survey();
  EXPECT_TRUE(contains(bench.last_warning("Z"), "another agent has the node name z"));
  EXPECT_EQ(bench.run("first").agent.str(), "z");
  EXPECT_EQ(bench.run("second").agent.str(), "z");
}

TEST(Nodes, ThatOthersMadeAreLeftAlone) {
  Bench bench(std::vector<mesos::Agent>{});
  bench.change_node("a", [](Node& /*node*/) {});
  bench.agents = {agent("a")};
  bench.survey();
  bench.pass(1h);
  EXPECT_THAT(bench.core().node_plans(), IsEmpty());
  EXPECT_TRUE(contains(bench.place(pod_json("web")), "was not made by this scheduler"));
}

TEST(Nodes, PassToAnAgentThatReturnsUnderANewIdAlongWithTheirPods) {
  Bench bench;
  const Launch old = bench.run("web");
  bench.update(old, {.state = mesos::TaskState::kUnreachable});
  bench.executors.clear();
  bench.agents[0].id = mesos::AgentId("reborn");
  bench.survey();
  EXPECT_EQ(bench.nodes.at("a")->meta.annotation("k8s.mesosphere.io/slaveId"), "reborn");

  bench.core().pod_read(kube::Uid("web"), bench.pod("web"), bench.now());
  bench.decide();
  bench.pass(1s);
  bench.offer();
  EXPECT_EQ(bench.take_launches().at(0).agent.str(), "reborn");
}

TEST(Nodes, AreRemovedOnlyAfterTheMasterHasLongLackedTheirAgent) {
  Bench bench;
  bench.agents.clear();
  bench.survey();
  bench.pass(9min);
  bench.core().mesos_lost(bench.now());
  bench.pass(9min);
  bench.subscribe();
  EXPECT_FALSE(bench.plan("a").remove);
  bench.pass(10min);
  bench.survey();
  EXPECT_TRUE(bench.plan("a").remove);
}

TEST(Nodes, OfAnAgentThatTheMasterGivesUpAreNotReadyNorAreTheirPods) {
  Bench bench;
  bench.settle(pod_json("web"));
  const std::vector<mesos::Agent> agents = std::exchange(bench.agents, {});
  bench.survey();
  const NodePlan plan = bench.plan("a");
  const Json patch = encode_node_merge_patch(plan);
  EXPECT_EQ(patch["metadata"].size(), 1) << "only the resourceVersion";
  EXPECT_FALSE(decode_node(encode_node_status_patch(plan, {})).ready);
  EXPECT_TRUE(encode_node_status_patch(plan, {}));
  bench.change_node("a", [&](Node& node) { node.taints = decode_node(patch).taints; });
  EXPECT_EQ(bench.take<action::DenyCondition>().at(0).reason, "MesosAgentUnreachable");

  bench.agents = agents;
  bench.survey();
  EXPECT_THAT(bench.plan("a").taints, testing::IsEmpty());
}

TEST(Nodes, StayReadyWhileTheAgentsOfAMasterThatHasForgottenThemMayReturn) {
  Bench bench;
  bench.core().mesos_lost(bench.now());
  bench.agents.clear();
  bench.subscribe();
  bench.evictions(90s);
  EXPECT_FALSE(bench.plan("a").unreachable);
  bench.evictions(30s);
  EXPECT_TRUE(bench.plan("a").unreachable);
}

TEST(Nodes, OfAgentsThatTheSelectorLeavesOutGoOnceNothingRunsThere) {
  Bench bench({agent("a"), agent("b"), agent("c", {{"rack", "r1"}})});
  bench.run("web");
  Settings settings = test_settings();
  settings.agent_selector = parse_selector("rack=r1").value();
  bench.restart(settings);
  EXPECT_FALSE(bench.plan("a").remove);
  EXPECT_THAT(bench.plan("a").taints, testing::ElementsAre("k8s.mesosphere.io/excluded"));
  EXPECT_TRUE(bench.plan("b").remove);
  EXPECT_EQ(bench.place(pod_json("next")), "c");

  // A survey that shows an agent's return says nothing of its executor.
  const std::vector<mesos::Agent> agents = std::exchange(bench.agents, {});
  bench.survey();
  bench.core().surveyed({.asked_at = bench.now(), .agents = agents}, bench.now());
  EXPECT_FALSE(bench.plan("a").remove);
}

}  // namespace
}  // namespace minion::scheduler
