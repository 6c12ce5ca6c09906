#include "harness.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::IsEmpty;
using testing::SizeIs;

constexpr std::string_view kRequired = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view kPreferred = "preferredDuringSchedulingIgnoredDuringExecution";

// a and b are in the east, and c in the west.
class PlacementRules : public testing::Test {
 protected:
  PlacementRules() {
    for (const auto& [name, zone] : StringMap{{"a", "east"}, {"b", "east"}, {"c", "west"}}) {
      harness_.change_node(name, [zone = zone](Node& node) { node.meta.labels["zone"] = zone; });
    }
  }

  std::string place(const std::string& spec, const std::string& metadata = "") {
    return harness_.place(pod_json(fmt::format("p{}", ++count_), spec, metadata));
  }

  void taint(const std::string& name, const std::string& effect) {
    harness_.change_node(name, [&](Node& node) { node.taints = {{"team", "red", effect}}; });
  }

  static std::string affinity(std::string_view kind, std::string_view when, std::string_view body) {
    return fmt::format("'affinity': {{'{}': {{'{}': {}}}}}", kind, when, body);
  }
  static std::string required_nodes(const std::string& terms) {
    return affinity("nodeAffinity", kRequired, "{'nodeSelectorTerms': [" + terms + "]}");
  }
  static std::string web_term(const std::string& key, const std::string& more = "") {
    return "{'labelSelector': {'matchLabels': {'app': 'web'}}, 'topologyKey': '" + key + "'" +
           more + "}";
  }
  static std::string spread(const std::string& more) {
    return "'topologySpreadConstraints': [" + web_term("zone", ", 'maxSkew': 1" + more) + "]";
  }

  const std::string web_ = "'labels': {'app': 'web'}";
  CoreHarness harness_{{agent("a", {{"cores", "4"}}), agent("b", {{"cores", "16"}}), agent("c")}};
  int count_ = 0;
};

TEST_F(PlacementRules, FollowsNodeSelectorsAndNodeAffinity) {
  const std::string cores = "'key': 'k8s.mesosphere.io/attribute-cores'";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"'nodeSelector': {'zone': 'west'}", "c"},
      {"'nodeSelector': {'k8s.mesosphere.io/attribute-cores': '16'}", "b"},
      {"'nodeName': 'c'", "c"},
      {required_nodes("{'matchExpressions': [{" + cores + ", 'operator': 'Gt', 'values': ['8']}]}"),
       "b"},
      {required_nodes("{'matchExpressions': [{" + cores + ", 'operator': 'DoesNotExist'}]}"), "c"},
      {required_nodes("{}, {'matchFields': [{'key': 'metadata.name', 'operator': 'In', "
                      "'values': ['b']}]}"),
       "b"},
      {affinity("nodeAffinity", kPreferred,
                "[{'weight': 1, 'preference': {'matchExpressions': "
                "[{'key': 'zone', 'operator': 'NotIn', 'values': ['east']}]}}]"),
       "c"},
      {"'nodeSelector': {'zone': 'north'}",
       "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."},
      {required_nodes("{}"),
       "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector."},
  };
  for (const auto& [spec, expected] : cases) EXPECT_EQ(place(spec), expected) << spec;
}

TEST_F(PlacementRules, RespectsTaintsAndCordonsAndCountsTheAgentsByReason) {
  taint("a", "NoSchedule");
  taint("b", "NoSchedule");
  harness_.change_node("c", [](Node& node) { node.cordoned = true; });
  EXPECT_EQ(place(""),
            "0/3 nodes are available: 2 node(s) had untolerated taint(s) (team=red:NoSchedule), "
            "1 node(s) were unschedulable (cordoned).");
  EXPECT_TRUE(contains(place("'tolerations': [{'key': 'team', 'value': 'blue'}]"), "0/3"));
  EXPECT_TRUE(contains(
      place("'tolerations': [{'key': 'team', 'operator': 'Exists', 'effect': 'NoExecute'}]"),
      "0/3"));
  EXPECT_EQ(place("'tolerations': [{'key': 'team', 'value': 'red'}]"), "a");
  EXPECT_EQ(
      place("'tolerations': [{'key': 'node.kubernetes.io/unschedulable', 'operator': 'Exists'}]"),
      "c");
}

TEST_F(PlacementRules, AvoidsPreferNoScheduleWhileItCan) {
  taint("a", "PreferNoSchedule");
  taint("b", "PreferNoSchedule");
  EXPECT_EQ(place(requests("7")), "c");
  EXPECT_EQ(place(requests("7")), "a");
}

TEST_F(PlacementRules, SpreadsByDefaultAndPacksOnRequest) {
  EXPECT_EQ(place(""), "a");
  EXPECT_EQ(place(""), "b");
  Settings settings = test_settings();
  settings.strategy = Strategy::kPack;
  CoreHarness packing({agent("a"), agent("b")}, settings);
  EXPECT_EQ(packing.place(pod_json("first")), "a");
  EXPECT_EQ(packing.place(pod_json("second")), "a");
}

TEST_F(PlacementRules, LeavesAloneGatedPodsAndThoseOfOthers) {
  harness_.change_node("foreign", [](Node& /*node*/) {});
  EXPECT_EQ(place("'schedulerName': 'other'"), "");
  EXPECT_EQ(place("'nodeName': 'foreign'"), "");
  EXPECT_EQ(harness_.place(pod_json("gated", "'schedulingGates': [{'name': 'wait'}]")), "");
  EXPECT_EQ(harness_.place(pod_json("gated")), "a");
}

TEST_F(PlacementRules, GivesFixedPortsFirstAndThenOneForEachDeclaredPort) {
  const Launch launch = harness_.run(
      "web", container("'ports': [{'containerPort': 53}, {'containerPort': 53, 'protocol': 'UDP'},"
                       "{'containerPort': 80, 'hostPort': 31000}]"));
  EXPECT_EQ(launch.task.resources.total().ports.str(), "31000-31001");
  std::vector<int> host_ports;
  for (const kube::ContainerPort& port : launch.placement.ports)
    host_ports.push_back(port.host_port);
  EXPECT_THAT(host_ports, testing::ElementsAre(31001, 31001, 31000));
}

TEST_F(PlacementRules, GivesNoPortToAPodWithFixedMapping) {
  harness_.put_pod(pod_json("web", container("'ports': [{'containerPort': 80}]"),
                            "'labels': {'k8s.mesosphere.io/portMapping': 'fixed'}"));
  harness_.offer();
  EXPECT_THAT(harness_.take_launches().at(0).placement.ports, IsEmpty());
}

TEST_F(PlacementRules, SaysWhichPortIsMissing) {
  const std::string fixed = container("'ports': [{'containerPort': 80, 'hostPort': 31005}]");
  for (const char* node : {"a", "b", "c"}) EXPECT_EQ(place(fixed), node);
  EXPECT_TRUE(contains(
      place(fixed),
      "3 node(s) didn't have free ports for the requested pod ports (hostPort 31005 is taken)"));
}

TEST_F(PlacementRules, TakesEphemeralStorageFromDisk) {
  const auto storage = [](const std::string& amount) {
    return container("'resources': {'requests': {'ephemeral-storage': '" + amount + "'}}");
  };
  EXPECT_EQ(harness_.run("web", storage("200M")).task.resources.total().disk, mebibytes(191));
  EXPECT_EQ(harness_.run("tiny", storage("1")).task.resources.total().disk, mebibytes(160));
  EXPECT_EQ(harness_.run("none").task.resources.total().disk, Bytes());
  EXPECT_TRUE(
      contains(place(storage("2Gi")), "needs 2Gi of disk in role *, and the agent has 1Gi"));
}

TEST_F(PlacementRules, NamesWhatItCannotHonourAndStopsNothingElse) {
  const std::vector<std::array<std::string, 3>> cases = {
      {container("'resources': {'requests': {'hugepages-1Gi': '1Gi'}}"), "",
       "spec.containers[0].resources.requests.hugepages-1Gi"},
      {"'resources': {'requests': {'hugepages-1Gi': '1Gi'}}", "", "spec.resources"},
      {"'resourceClaims': [{'name': 'gpu'}]", "", "spec.resourceClaims"},
      {"", "'annotations': {'k8s.mesosphere.io/roles': 'big'}",
       "k8s.mesosphere.io/roles is \"big\""},
      {"", "'annotations': {'k8s.mesosphere.io/maxBackoff': 'soon'}", "maxBackoff is \"soon\""},
      {"", "'labels': {'k8s.mesosphere.io/portMapping': 'any'}", "wildcard or fixed"},
      {requests("9e18", "8Ei"), "", "of CPU"},
  };
  for (const auto& [spec, metadata, expected] : cases) {
    EXPECT_TRUE(contains(place(spec, metadata), expected));
  }
  EXPECT_EQ(place(""), "a");
}

TEST_F(PlacementRules, WritesTheConditionOnceForEachReason) {
  const std::string reason = harness_.place(pod_json("huge", requests("64")));
  EXPECT_EQ(harness_.take<action::SetConditionFalse>().at(0).message, reason);
  harness_.put_pod(
      pod_json("huge", requests("64"), "",
               "'conditions': [{'type': 'PodScheduled', 'message': '" + reason + "'}]"));
  harness_.forget_actions();
  harness_.pass(10min);
  EXPECT_THAT(harness_.take<action::SetConditionFalse>(), IsEmpty());
  EXPECT_THAT(harness_.take<action::RecordEvent>(), IsEmpty());
}

TEST_F(PlacementRules, KeepsAntiAffinityWithinOneBatchOfOffers) {
  const std::string apart = affinity("podAntiAffinity", kRequired, "[" + web_term("zone") + "]");
  for (const char* name : {"w1", "w2", "w3"}) harness_.put_pod(pod_json(name, apart, web_));
  harness_.pass(1s);
  harness_.offer();
  const auto launches = harness_.take_launches();
  ASSERT_THAT(launches, SizeIs(2));
  EXPECT_EQ(launches[1].placement.node_name, "c");
  harness_.pass(1s);
  EXPECT_TRUE(
      contains(harness_.last_warning("w3"), "3 node(s) didn't match pod anti-affinity rules"));
  EXPECT_TRUE(contains(place("", web_), "existing pods anti-affinity"));
  EXPECT_EQ(place("", web_ + ", 'namespace': 'other'"), "b");
}

TEST_F(PlacementRules, LetsTheFirstOfAGroupWithAffinityGoAnywhereAndTheRestFollow) {
  const std::string together =
      affinity("podAffinity", kRequired, "[" + web_term("kubernetes.io/hostname") + "]");
  EXPECT_TRUE(contains(place(together), "3 node(s) didn't match pod affinity rules"));
  EXPECT_EQ(place(together + ", 'nodeSelector': {'zone': 'west'}", web_), "c");
  EXPECT_EQ(place(together, web_), "c");
}

TEST_F(PlacementRules, SelectsNamespacesByTheirLabels) {
  harness_.core().namespace_changed("shop", StringMap{{"team", "red"}}, harness_.now());
  EXPECT_EQ(place("'nodeName': 'c'", web_ + ", 'namespace': 'shop'"), "c");
  const auto near = [](const std::string& team) {
    const std::string selector = ", 'namespaceSelector': {'matchLabels': {'team': '" + team + "'}}";
    return affinity("podAffinity", kRequired, "[" + web_term("zone", selector) + "]");
  };
  EXPECT_EQ(place(near("red")), "c");
  EXPECT_TRUE(contains(place(near("blue")), "0/3"));
}

TEST_F(PlacementRules, WeighsPreferredPodAffinity) {
  EXPECT_EQ(place("'nodeName': 'c'", web_), "c");
  EXPECT_EQ(place(affinity("podAffinity", kPreferred,
                           "[{'weight': 5, 'podAffinityTerm': " + web_term("zone") + "}]")),
            "c");
}

TEST_F(PlacementRules, KeepsTheSkewWithinItsBound) {
  for (const char* node : {"a", "c", "b", "c"}) EXPECT_EQ(place(spread(""), web_), node);
  harness_.change_node("c", [](Node& node) { node.cordoned = true; });
  EXPECT_EQ(place(spread(""), web_), "a");
  EXPECT_TRUE(contains(place(spread(""), web_), "the spread over zone would exceed maxSkew 1"));
  EXPECT_EQ(place(spread(", 'whenUnsatisfiable': 'ScheduleAnyway'"), web_), "b");
}

TEST_F(PlacementRules, CountsTooFewDomainsAsAnEmptyOne) {
  for (const char* node : {"a", "c"}) EXPECT_EQ(place(spread(", 'minDomains': 3"), web_), node);
  EXPECT_TRUE(contains(place(spread(", 'minDomains': 3"), web_),
                       "3 node(s) didn't match pod topology spread constraints"));
}

TEST(Selector, ReadsKubectlsSyntax) {
  const StringMap attributes = {{"rack", "a"}, {"cores", "16"}};
  for (const auto& [text, expected] : std::map<std::string, bool>{{"", true},
                                                                  {"rack=a", true},
                                                                  {" rack == b ", false},
                                                                  {"rack!=b,cores>8", true},
                                                                  {"cores<8", false},
                                                                  {"rack in (b, a),!spot", true},
                                                                  {"rack notin (a)", false},
                                                                  {"spot", false}}) {
    EXPECT_EQ(parse_selector(text).value().matches(attributes), expected) << text;
  }
  for (const char* bad : {"=a", "rack=a,", "rack in (a", "rack in a", "cores>x", "!a=b", "a=b=c"}) {
    EXPECT_TRUE(test::failed_with(parse_selector(bad), "NAME=VALUE")) << bad;
  }
}

}  // namespace
}  // namespace minion::scheduler
