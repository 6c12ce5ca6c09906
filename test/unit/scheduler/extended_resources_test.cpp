// Pod-level resources, overhead and extended resources.
#include "harness.h"
#include "scheduler/core/nodes/node_writes.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

std::string needs(const std::string& name, const std::string& count) {
  return container("'resources': {'requests': {'" + name + "': '" + count + "'}}");
}

mesos::Agent agent_with_scalar(const std::string& name, std::int64_t count) {
  mesos::Agent made = agent("b");
  made.resources.add(mesos::ResourceGroup{.amounts = {.custom = {{name, count * 1000}}}});
  return made;
}

void give_dongles(CoreHarness& harness, std::int64_t count) {
  harness.change_node("a",
                      [&](Node& node) { node.extended_allocatable["example.com/dongle"] = count; });
}

TEST(PodResources, OfThePodAndItsOverheadSizeItsTask) {
  CoreHarness harness;
  const Launch task = harness.run("web",
                                  "'resources': {'requests': {'cpu': '2', 'memory': '100Mi'}}, "
                                  "'overhead': {'cpu': '100m', 'memory': '20Mi'}");
  EXPECT_EQ(task.task.resources.total(), (mesos::Amounts{Millicpu(2100), mebibytes(124)}));
  EXPECT_TRUE(contains(harness.place(pod_json("pages", needs("hugepages-2Mi", "2Mi"))),
                       "cannot honour spec.containers[0].resources.requests.hugepages-2Mi"));
}

TEST(Extended, GetKubernetesNames) {
  for (const auto& [mesos_name, name] : StringMap{{"gpus", "k8s.mesosphere.io/gpus"},
                                                  {"example.com/dongle", "example.com/dongle"},
                                                  {"kubernetes.io/x", ""},
                                                  {"a b", ""},
                                                  {"a/b/c", ""},
                                                  {"Big.com/x", ""},
                                                  {"", ""}}) {
    EXPECT_EQ(extended_resource_name(mesos_name), name);
  }
}

TEST(Extended, OfAnAgentSurviveMesossJson) {
  const mesos::Resources resources = agent_with_scalar("seats", 3).resources;
  EXPECT_EQ(mesos::decode_resources(mesos::encode_resources(resources)), resources);
}

TEST(Extended, OfANodeAreSharedOutWithinOneOfferAndWakeWaitingPods) {
  CoreHarness harness({agent("a"), agent("b")});
  const std::string one = needs("example.com/dongle", "1");
  EXPECT_TRUE(contains(harness.place(pod_json("p0", one)),
                       "2 Insufficient example.com/dongle (the pod needs 1 of example.com/dongle, "
                       "and the node has none)"));
  harness.put_pod(pod_json("p1", one));
  harness.put_pod(pod_json("p2", one));
  give_dongles(harness, 2);
  harness.pass(1s);
  harness.offer();
  const std::vector<Launch> tasks = harness.take_launches();
  ASSERT_THAT(tasks, SizeIs(2));
  harness.pass(5s);
  EXPECT_TRUE(contains(harness.last_warning("p2"), "other pods leave less"));
  harness.end(tasks[0]);
  harness.offer();
  EXPECT_THAT(harness.take_launches(), SizeIs(1));
}

TEST(Extended, GoToOneOfTwoPodsThatNameTheNode) {
  CoreHarness harness;
  give_dongles(harness, 1);
  const std::string spec = needs("example.com/dongle", "1") + ", 'nodeName': 'a'";
  harness.put_pod(pod_json("first", spec));
  EXPECT_EQ(harness.place(pod_json("second", spec)), "a");
  harness.core().pod_read(kube::Uid("first"), harness.pod("first"), harness.now());
  harness.decide();
  harness.pass(1s);
  harness.offer();
  EXPECT_THAT(harness.take_launches(), IsEmpty());
}

TEST(Extended, OfAnAgentAreTakenFromItsOffer) {
  CoreHarness harness({agent("a"), agent_with_scalar("seats", 3)});
  const std::string two = needs("k8s.mesosphere.io/seats", "2");
  EXPECT_EQ(harness.run("first", two).task.resources.total().custom,
            (mesos::CustomScalars{{"seats", 2000}}));
  EXPECT_TRUE(contains(harness.place(pod_json("second", two)), "in role *, and Mesos offers less"));
  EXPECT_TRUE(contains(harness.place(pod_json("greedy", needs("k8s.mesosphere.io/seats", "9E"))),
                       "and the agent has 3"));
}

TEST(Extended, OfEitherKindArePreemptedFor) {
  for (const std::string name : {"example.com/dongle", "example.com/seat"}) {
    CoreHarness harness({agent("a"), agent_with_scalar("example.com/seat", 1)});
    give_dongles(harness, 1);
    const Launch low = harness.settle(pod_json("low", needs(name, "1")));
    harness.settle(pod_json("bystander", "'priority': -5, 'nodeName': '" + low.agent.str() + "'"));
    harness.place(pod_json("high", needs(name, "1") + ", 'priority': 10"));
    EXPECT_THAT(harness.evictions(), ElementsAre("low"));
    harness.put_pod(pod_json("thief", needs(name, "1")));
    harness.end(low);
    harness.pass(1s);
    harness.offer();
    const std::vector<Launch> tasks = harness.take_launches();
    ASSERT_THAT(tasks, SizeIs(1));
    EXPECT_EQ(tasks[0].placement.pod_name, "high");
  }
}

TEST(Extended, InANodesStatusAreChangedOnlyIfTheSchedulerWroteThem) {
  struct Case {
    ExtendedResources capacity;
    ExtendedResources allocatable;
    std::string managed;
    mesos::CustomScalars agents_own;
    std::string patches;
    std::string managed_next;
  };
  const std::string both = "allocatable:a.b/x,capacity:a.b/x";
  const std::vector<Case> cases = {
      {{}, {}, "", {{"a.b/x", 2500}, {"no good", 1000}}, "[{'a.b/x': '2'}, {'a.b/x': '2'}]", both},
      {{{"a.b/x", 2}}, {{"a.b/x", 2}}, both, {{"a.b/x", 2000}}, "[null, null]", both},
      {{{"a.b/x", 2}}, {{"a.b/x", 2}}, both, {}, "[{'a.b/x': null}, {'a.b/x': null}]", both},
      {{}, {}, both, {}, "[null, null]", ""},
      {{{"a.b/x", 4}}, {}, "", {}, "[null, {'a.b/x': '4'}]", "allocatable:a.b/x"},
      {{}, {{"a.b/x", 4}}, "allocatable:a.b/x", {}, "[null, {'a.b/x': null}]", "allocatable:a.b/x"},
      {{{"a.b/x", 4}}, {{"a.b/x", 3}}, "", {}, "[null, null]", ""},
      {{}, {{"a.b/x", 3}}, "", {}, "[null, null]", ""}};
  for (const Case& each : cases) {
    const Node node{.meta = {.annotations = {{"k8s.mesosphere.io/managedResources", each.managed}}},
                    .extended_capacity = each.capacity,
                    .extended_allocatable = each.allocatable};
    const mesos::Amounts own{.custom = each.agents_own};
    const ExtendedStatusPlan plan = plan_extended_status(node, own, own);
    EXPECT_EQ(Json::array({plan.capacity, plan.allocatable}), json(each.patches));
    EXPECT_EQ(plan.managed, each.managed_next) << each.patches;
  }
}

TEST(Extended, ThatAreReservedForAnotherRoleAreNotAllocatable) {
  mesos::Agent reserving = agent_with_scalar("seats", 1);
  mesos::ResourceGroup theirs = resource_group(0, 0, "theirs");
  theirs.amounts.custom = {{"seats", 2000}};
  reserving.resources.add(theirs);
  const CoreHarness harness({reserving});
  EXPECT_EQ(harness.nodes.at("b")->extended_capacity.at("k8s.mesosphere.io/seats"), 3);
  EXPECT_EQ(harness.nodes.at("b")->extended_allocatable.at("k8s.mesosphere.io/seats"), 1);
  EXPECT_EQ(urgency_of(harness.plan("b")), std::nullopt);
}

TEST(Pressure, KeepsPodsOffANodeUntilItsTaintGoes) {
  CoreHarness harness;
  harness.change_node("a", [](Node& node) {
    node.taints = {{.key = "node.kubernetes.io/disk-pressure", .effect = "NoSchedule"}};
  });
  EXPECT_TRUE(contains(harness.place(pod_json("web")), "disk-pressure"));
  harness.change_node("a", [](Node& node) { node.taints.clear(); });
  harness.pass(1s);
  harness.offer();
  EXPECT_THAT(harness.take_launches(), SizeIs(1));
}

}  // namespace
}  // namespace minion::scheduler
