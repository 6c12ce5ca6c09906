// Operators, values and fields that a newer API server may send.
#include "harness.h"

namespace minion::scheduler {
namespace {

using test::contains;

bool is_tolerated(const std::string& taint_value, const std::string& toleration) {
  const Pod pod = decode_pod(pod_json("web", "'tolerations': [{" + toleration + "}]"));
  return pod.tolerates({"sla", taint_value, "NoSchedule"});
}

TEST(NewerApi, GtAndLtCompareTheTaintsNumberWithTheTolerations) {
  const std::string above = "'key': 'sla', 'operator': 'Gt', 'value': '900'";
  const std::string below = "'key': 'sla', 'operator': 'Lt', 'value': '900'";
  EXPECT_TRUE(is_tolerated("1000", above));
  EXPECT_FALSE(is_tolerated("1000", below));
  EXPECT_TRUE(is_tolerated("99", below));
  EXPECT_FALSE(is_tolerated("99", above));
  for (const char* value : {"900", "", "high", "0950", "050", "9.5", "99999999999999999999"}) {
    EXPECT_FALSE(is_tolerated(value, above) || is_tolerated(value, below)) << value;
  }
}

TEST(NewerApi, APodWithGtGoesToTheNodeWhoseTaintIsGreater) {
  CoreHarness harness{{agent("a"), agent("b")}};
  harness.change_node("a", [](Node& node) { node.taints = {{"sla", "900", "NoSchedule"}}; });
  harness.change_node("b", [](Node& node) { node.taints = {{"sla", "950", "NoSchedule"}}; });
  const std::string spec = "'tolerations': [{'key': 'sla', 'operator': 'Gt', 'value': '900'}]";
  EXPECT_EQ(harness.place(pod_json("web", spec)), "b");
}

TEST(NewerApi, ATolerationWithAnUnknownOperatorOrEffectToleratesNothing) {
  EXPECT_TRUE(is_tolerated("v1", "'key': 'sla', 'value': 'v1', 'tolerationSeconds': 5"));
  EXPECT_TRUE(is_tolerated("v1", "'key': 'sla', 'operator': 'Equal', 'value': 'v1'"));
  EXPECT_FALSE(is_tolerated("v1", "'key': 'sla', 'operator': 'SemverGt', 'value': 'v1'"));
  EXPECT_FALSE(is_tolerated("v1", "'operator': 'Exists', 'effect': 'NoThing'"));
}

TEST(NewerApi, APodWithARuleThatIsUnknownWaitsAndNamesItUnlessItHasItsNode) {
  const auto spread = [](const std::string& members) {
    return "'topologySpreadConstraints': [{'topologyKey': 'kubernetes.io/hostname', " + members +
           "}]";
  };
  const auto required = [](const std::string& kind, const std::string& body) {
    return "'affinity': {'" + kind +
           "': {'requiredDuringSchedulingIgnoredDuringExecution': " + body + "}}";
  };
  const std::string selector =
      "'labelSelector': {'matchExpressions': [{'key': 'a', 'operator': 'Like'}]}";
  const StringMap cases = {
      {"'tolerations': [{'key': 'a', 'operator': 'SemverGt'}]", "spec.tolerations[0].operator"},
      {"'tolerations': [{'expression': 'true'}]", "spec.tolerations[0].expression"},
      {"'preemptionPolicy': 'OnlyIdle'", "spec.preemptionPolicy"},
      {spread("'whenUnsatisfiable': 'Evict'"), "[0].whenUnsatisfiable"},
      {spread("'nodeAffinityPolicy': 'Prefer'"), "[0].nodeAffinityPolicy"},
      {spread("'nodeTaintsPolicy': 'Prefer'"), "[0].nodeTaintsPolicy"},
      {spread("'fallbackCriteria': ['x']"), "spec.topologySpreadConstraints[0].fallbackCriteria"},
      {spread(selector), "labelSelector.matchExpressions[0].operator"},
      {required("podAntiAffinity", "[{" + selector + "}]"), "operator"},
      {required("nodeAffinity",
                "{'nodeSelectorTerms': [{'matchCEL': ['x'], 'matchExpressions': "
                "[{'key': 'kubernetes.io/os', 'operator': 'Exists'}]}]}"),
       "nodeSelectorTerms[0].matchCEL"},
      {"'affinity': {'nodeAffinity': {'requiredDuringExecution': {'x': 1}}}",
       "spec.affinity.nodeAffinity.requiredDuringExecution"}};
  for (const auto& [spec, words] : cases) {
    CoreHarness harness;
    EXPECT_TRUE(contains(harness.place(pod_json("web", spec)), words));
    EXPECT_EQ(harness.place(pod_json("bound", spec + ", 'nodeName': 'a'")), "a") << spec;
  }
}

TEST(NewerApi, ABudgetWithAnUnknownPolicyLetsNoUnreadyPodGoUncounted) {
  const auto allows_unready = [](const std::string& policy) {
    return decode_budget(json("{'spec': {'unhealthyPodEvictionPolicy': '" + policy +
                              "'}, 'status': {'desiredHealthy': 1, 'currentHealthy': 1}}"))
        .allows_unready;
  };
  EXPECT_FALSE(allows_unready("AfterAnHour"));
  EXPECT_TRUE(allows_unready("IfHealthyBudget"));
}

TEST(NewerApi, AnUnknownVolumeModeIsNoFileSystem) {
  EXPECT_EQ(
      decode_storage_volume(json("{'spec': {'local': {}, 'volumeMode': 'Object'}}")).unsupported,
      "volumeMode Object");
  CoreHarness harness;
  harness.put_class(
      json("{'metadata': {'name': 'late'}, 'volumeBindingMode': 'WaitForFirstConsumer'}"));
  harness.put_claim(
      json("{'metadata': {'namespace': 'default', 'name': 'data', 'uid': 'data'}, "
           "'spec': {'storageClassName': 'late', 'volumeMode': 'Object'}}"));
  const std::string spec = "'volumes': [{'persistentVolumeClaim': {'claimName': 'data'}}]";
  EXPECT_TRUE(contains(harness.place(pod_json("web", spec)), "has volumeMode Object"));
}

}  // namespace
}  // namespace minion::scheduler
