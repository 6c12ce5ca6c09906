#include "executor/node/node_status.h"

#include <gtest/gtest.h>

#include "common/kube/claims.h"

namespace minion::executor {
namespace {

NodeFacts facts_of_node(bool under_mesos) {
  NodeFacts facts;
  facts.under_mesos = under_mesos;
  return facts;
}

Json own_node_status(const NodeFacts& facts) {
  return node_status_patch(NodeObject(), facts, WallTime())["status"];
}

NodeObject node_with_status(const Json& status) {
  const Json annotations = Json::object({{kube::kControllerAttachesAnnotation, "true"}});
  return decode_node_object(Json::object(
      {{"metadata", Json::object({{"annotations", annotations}})}, {"status", status}}));
}

TEST(NodeStatus, AKubeletsDeclaredFeaturesAreRemoved) {
  for (const bool under_mesos : {false, true}) {
    const NodeFacts facts = facts_of_node(under_mesos);
    Json status = own_node_status(facts);
    EXPECT_TRUE(shows_node(node_with_status(status), facts));

    const NodeObject node = node_with_status(status.set("declaredFeatures", Json::array({"New"})));
    EXPECT_FALSE(shows_node(node, facts));
    const std::string patch = node_status_patch(node, facts, WallTime()).dump();
    EXPECT_NE(patch.find(R"("declaredFeatures":null)"), std::string::npos) << patch;
  }
}

TEST(NodeStatus, RemovingANestedFieldKeepsOursBesideIt) {
  const NodeObject node = node_with_status(Json::parse(R"({"nodeInfo": {"swap": {"capacity": 1}},
                      "capacity": {"hugepages-1Gi": "2Gi", "example.com/dongle": "1"}})")
                                               .value());
  const Json patch = node_status_patch(node, facts_of_node(false), WallTime())["status"];
  EXPECT_EQ(patch["nodeInfo"]["operatingSystem"].text(), "linux");
  EXPECT_NE(patch["nodeInfo"].dump().find(R"("swap":null)"), std::string::npos);
  EXPECT_EQ(patch["capacity"]["pods"].text(), "110");
  EXPECT_NE(patch["capacity"].dump().find(R"("hugepages-1Gi":null)"), std::string::npos);
  EXPECT_EQ(patch.dump().find("dongle"), std::string::npos);
}

TEST(NodeStatus, APressureFromBeforeEndsWithOrWithoutMesos) {
  for (const bool under_mesos : {false, true}) {
    NodeFacts facts = facts_of_node(under_mesos);
    facts.pressure.disk = true;
    const NodeObject node = node_with_status(own_node_status(facts));
    EXPECT_TRUE(shows_node(node, facts));

    facts.pressure.disk = false;
    EXPECT_FALSE(shows_node(node, facts));
    const Json patched = node_status_patch(node, facts, WallTime())["status"]["conditions"];
    EXPECT_EQ(patched.items().at(1)["type"].text(), "DiskPressure");
    EXPECT_EQ(patched.items().at(1)["status"].text(), "False");
  }
}

TEST(NodeStatus, ListsExactlyTheVolumesInUse) {
  NodeFacts facts = facts_of_node(true);
  facts.volumes_in_use = {"kubernetes.io/csi/d^one"};
  const NodeObject node = node_with_status(own_node_status(facts));
  EXPECT_EQ(node.volumes_in_use, facts.volumes_in_use);
  EXPECT_TRUE(shows_node(node, facts));

  facts.volumes_in_use.clear();
  EXPECT_FALSE(shows_node(node, facts));
  const std::string patch = node_status_patch(node, facts, WallTime()).dump();
  EXPECT_NE(patch.find(R"("volumesInUse":null)"), std::string::npos) << patch;
}

TEST(NodeStatus, UnderMesosALabelTellsTheSchedulerTheCgroupVersion) {
  NodeFacts facts = facts_of_node(true);
  facts.machine.cgroup_version = "v2";
  EXPECT_FALSE(shows_node(node_with_status(own_node_status(facts)), facts));
  const Json patch = node_status_patch(NodeObject(), facts, WallTime());
  EXPECT_EQ(patch["metadata"]["labels"]["k8s.mesosphere.io/cgroupVersion"].text(), "v2");
  EXPECT_TRUE(shows_node(decode_node_object(patch), facts));
}

}  // namespace
}  // namespace minion::executor
