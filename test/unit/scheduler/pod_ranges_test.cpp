#include "harness.h"
#include "scheduler/core/nodes/node_writes.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Settings overlay_in(const std::string& cluster_cidr) {
  Settings settings = settings_for_network("overlay");
  settings.cluster_cidr = Subnet::parse(cluster_cidr).value();
  return settings;
}

class PodRanges : public testing::Test {
 protected:
  // What the scheduler wants the annotation to be.
  std::string range_of(const std::string& name) const {
    const NodePlan plan = harness_.plan(name);
    const std::string* range = find_in(plan.annotations, contract::kPodRangeAnnotation);
    return range != nullptr ? *range : "";
  }
  void settle() {
    harness_.pass(10s);
    harness_.poll_master();
  }
  void join(const std::string& name) {
    harness_.agents.push_back(agent(name));
    harness_.poll_master();
  }
  void leave(const std::string& name) {
    std::erase_if(harness_.agents, [&](const mesos::Agent& each) { return each.hostname == name; });
    harness_.poll_master();
    harness_.delete_node(name);
  }
  void annotate(const std::string& name, const std::string& text) {
    const StringMap annotations = {{std::string(contract::kPodRangeAnnotation), text}};
    const Node decoded =
        decode_node(Json().set("metadata", Json().set("annotations", annotations)));
    harness_.change_node(name, [&](Node& node) {
      node.meta.annotations[annotations.begin()->first] = text;
      node.allocated_range = decoded.allocated_range;
    });
  }
  void give_pod_cidr(const std::string& name, const std::string& range) {
    harness_.change_node(name, [&](Node& node) { node.pod_cidr = Subnet::parse(range); });
  }
  void run_minion_on(const std::string& name) {
    harness_.settle(pod_json("on-" + name, "'nodeName': '" + name + "'"));
  }
  std::vector<std::string> problems() { return harness_.core().network_problems(); }

  CoreHarness harness_{{agent("a"), agent("b")}, overlay_in("10.224.0.0/22")};
};

TEST_F(PodRanges, ComeAfterAShortWaitAndThenWithEachNewNode) {
  harness_.pass(1s);
  EXPECT_EQ(range_of("a"), "");
  harness_.pass(1s);
  EXPECT_EQ(range_of("a"), "10.224.0.0/24");
  EXPECT_EQ(range_of("b"), "10.224.1.0/24");
  harness_.poll_master();

  harness_.agents.push_back(agent("c"));
  harness_.core().master_polled({harness_.now(), harness_.agents}, harness_.now());
  harness_.decide();
  EXPECT_EQ(harness_.plan("c").present, nullptr);
  EXPECT_EQ(range_of("c"), "10.224.2.0/24");
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(PodRanges, WaitLongerForAControllerManagerThatAllocatesOrHasYetToSeeTheNode) {
  give_pod_cidr("a", "10.224.0.0/24");
  harness_.pass(9s);
  EXPECT_EQ(range_of("b"), "");
  harness_.pass(1s);
  EXPECT_EQ(range_of("a"), "");
  EXPECT_EQ(range_of("b"), "10.224.1.0/24");

  harness_.change_node("b", [](Node& node) { node.taints = {{"node.kubernetes.io/not-ready"}}; });
  harness_.nodes.erase("a");
  harness_.agents.erase(harness_.agents.begin());
  harness_.restart(overlay_in("10.224.0.0/22"));
  harness_.pass(16s);
  EXPECT_EQ(range_of("b"), "");
  harness_.pass(1s);
  EXPECT_NE(range_of("b"), "");
}

TEST_F(PodRanges, AreNotGivenOnOtherNetworks) {
  harness_.restart(settings_for_network("routed"));
  settle();
  EXPECT_EQ(range_of("a"), "");
}

TEST_F(PodRanges, GoRoundAndAreReportedWhenUsedUp) {
  settle();
  leave("a");
  for (const char* name : {"c", "d", "e", "f"}) join(name);
  EXPECT_EQ(range_of("c"), "10.224.2.0/24");
  EXPECT_EQ(range_of("e"), "10.224.0.0/24");
  EXPECT_EQ(range_of("f"), "");
  EXPECT_THAT(harness_.plan("f").taints, ElementsAre(kNoPodNetworkTaint));
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("used up, so the Node f can run no pod")));

  leave("b");
  EXPECT_EQ(range_of("f"), "10.224.1.0/24");
  EXPECT_THAT(harness_.plan("f").taints, IsEmpty());
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(PodRanges, LeaveOutWhatAgentsServicesAndOtherNodesHave) {
  harness_.agents[1].ip = "10.224.0.9";
  harness_.put_service("web", "'clusterIP': '10.224.1.9'");
  harness_.poll_master();
  give_pod_cidr("foreign", "10.224.2.128/25");
  settle();
  EXPECT_EQ(range_of("a"), "10.224.3.0/24");
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("used up"),
                                      HasSubstr("10.224.0.0/22 holds the address of the agent b")));
}

TEST(PodRangesOfASmallCluster, LeaveOutTheControlPlanesAddress) {
  Settings settings = overlay_in("10.224.0.0/23");
  settings.control_hosts = {{Ipv4::parse("10.224.0.1").value(), "the API server"}};
  CoreHarness harness({agent("a")}, settings);
  harness.pass(10s);
  harness.poll_master();
  EXPECT_EQ(harness.plan("a").annotations.at(std::string(contract::kPodRangeAnnotation)),
            "10.224.1.0/24");
  EXPECT_THAT(harness.core().network_problems(),
              ElementsAre(HasSubstr("10.224.0.0/23 holds the address of the API server")));
}

TEST_F(PodRanges, ThatCollideLaterChangeOnlyWhereNoMinionRuns) {
  settle();
  run_minion_on("a");
  harness_.put_service("one", "'clusterIP': '10.224.0.9'");
  harness_.put_service("two", "'clusterIP': '10.224.1.9'");
  harness_.poll_master();
  EXPECT_EQ(range_of("a"), "10.224.0.0/24");
  EXPECT_EQ(range_of("b"), "10.224.2.0/24");
  EXPECT_THAT(problems(), testing::Contains(HasSubstr(
                              "of the Node a holds the cluster IP of the Service default/one")));
}

TEST_F(PodRanges, AreRestoredAfterAnEditOrTheDeletionOfTheNode) {
  settle();
  run_minion_on("a");
  for (const char* text :
       {"junk", "0.0.0.0/0", "10.224.0.0/22", "10.224.3.1/24", "10.224.1.0/24"}) {
    annotate("a", text);
    EXPECT_EQ(range_of("a"), "10.224.0.0/24") << text;
    EXPECT_EQ(range_of("b"), "10.224.1.0/24") << text;
  }
  harness_.delete_node("a");
  EXPECT_EQ(range_of("a"), "10.224.0.0/24");
}

TEST_F(PodRanges, ThatANewSchedulerFindsDoubledStayWithTheOlderNode) {
  settle();
  annotate("a", "10.224.1.0/24");
  harness_.change_node("a", [](Node& node) { node.meta.created += 1s; });
  harness_.restart(overlay_in("10.224.0.0/22"));
  EXPECT_EQ(range_of("b"), "10.224.1.0/24");
  EXPECT_THAT(range_of("a"), testing::MatchesRegex("10.224.[023].0/24"));
}

TEST_F(PodRanges, AreKeptForAWriteThatMayStillLand) {
  harness_.restart(overlay_in("10.224.0.0/24"));
  harness_.pass(2s);
  ASSERT_EQ(range_of("a"), "10.224.0.0/24");
  leave("a");
  EXPECT_EQ(range_of("b"), "");
  harness_.pass(1min);
  harness_.poll_master();
  EXPECT_EQ(range_of("b"), "10.224.0.0/24");
}

TEST_F(PodRanges, GiveWayToAPodCidrOnceNoMinionRuns) {
  settle();
  run_minion_on("a");
  give_pod_cidr("a", "10.244.0.0/24");
  give_pod_cidr("b", "10.244.1.0/24");
  EXPECT_EQ(range_of("a"), "10.224.0.0/24");
  EXPECT_EQ(encode_node_merge_patch(harness_.plan("b"))["metadata"]["annotations"],
            json("{'k8s.mesosphere.io/podCIDR': null}"));
}

TEST_F(PodRanges, AreNeverDoubledWhileAgentsAndSchedulersComeAndGo) {
  Random random(1);
  for (int step = 0; step < 300; ++step) {
    const std::string name(1, static_cast<char>('a' + random.below(6)));
    if (random.below(5) == 0) {
      harness_.restart(overlay_in("10.224.0.0/22"));
    } else if (harness_.nodes.contains(name)) {
      leave(name);
    } else {
      join(name);
    }
    harness_.pass(1s * static_cast<int>(random.below(20)));
    std::set<std::string> seen;
    for (const mesos::Agent& each : harness_.agents) {
      const std::string range = range_of(each.hostname);
      ASSERT_TRUE(range.empty() || seen.insert(range).second) << step;
    }
  }
}

}  // namespace
}  // namespace minion::scheduler
