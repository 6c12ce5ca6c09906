#include "claims.h"
#include "scheduler/core/nodes/node_writes.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::ElementsAre;
using testing::IsEmpty;

class CsiClaims : public Claims {
 protected:
  CsiClaims() { put_class("csi", "'provisioner': 'disks'"); }

  void register_driver(const std::string& node, int limit = 100) {
    harness_.put_storage(CsiNode{{.name = node}, {{"disks", limit}}});
  }

  // The volume has the claim's name.
  void put_bound_claim(const std::string& name, const std::string& handle = "") {
    put_volume(name, "",
               fmt::format("{}, 'local': null, 'nodeAffinity': null, 'csi': {{'driver': 'disks', "
                           "'volumeHandle': '{}'}}",
                           kept_for(name), handle.empty() ? name : handle),
               "Bound");
    put_claim(name, "'volumeName': '" + name + "'", "Bound");
  }

  void put_capacity(const std::string& name, const std::string& members) {
    harness_.put_storage(decode_storage_capacity(json(
        fmt::format("{{'metadata': {{'name': '{0}'}}, 'storageClassName': 'csi', 'nodeTopology': "
                    "{{'matchLabels': {{'kubernetes.io/hostname': '{0}'}}}}, {1}}}",
                    name, members))));
  }

  std::vector<std::string> minions_started_in(Duration time) {
    std::vector<std::string> agents;
    for (Duration passed = 0s; passed < time; passed += 2s) {
      harness_.pass(2s);
      harness_.poll_master();
      harness_.offer();
      for (const Launch& launch : harness_.take_launches()) agents.push_back(launch.agent.str());
    }
    return agents;
  }
};

TEST_F(CsiClaims, APodGoesOnlyWhereItsDriverIsUnlessItIsBoundAlready) {
  put_bound_claim("data");
  const std::string refusal = "3 node(s) didn't have the CSI driver disks registered";
  EXPECT_TRUE(contains(
      harness_.place(pod_json("inline", "'volumes': [{'csi': {'driver': 'disks'}}]")), refusal));
  harness_.delete_pod("inline");
  EXPECT_EQ(harness_.place(user("bound", {"data"}, "'nodeName': 'a'")), "a");
  EXPECT_TRUE(contains(harness_.place(user("db", {"data"})), refusal));
  register_driver("c");
  EXPECT_EQ(offer_after(1s).at(0).placement.node_name, "c");
}

TEST_F(CsiClaims, AgentsGetAMinionOneByOneAndOnlyOnceToShowTheirDrivers) {
  EXPECT_THAT(minions_started_in(1min), IsEmpty());
  harness_.change_node("a", [](Node& node) { node.cordoned = true; });
  put_bound_claim("data");
  harness_.place(user("db", {"data"}));
  EXPECT_THAT(minions_started_in(6s), ElementsAre("b"));
  EXPECT_THAT(minions_started_in(10min), ElementsAre("c"));
}

TEST_F(CsiClaims, TheAttachLimitCountsEachVolumeOnceAndUntilItIsDetached) {
  register_driver("b", 2);
  for (const char* name : {"one", "two", "three"}) put_bound_claim(name);
  put_bound_claim("alias", "one");
  EXPECT_EQ(harness_.place(user("first", {"one"})), "b");
  const VolumeAttachment lingering{{.name = "attachment"}, "b", "two"};
  harness_.put_storage(lingering);
  EXPECT_EQ(harness_.place(user("sharing", {"one", "alias"})), "b");
  EXPECT_TRUE(
      contains(harness_.place(user("third", {"three"})), "1 node(s) exceed max volume count"));
  harness_.remove_storage(lingering);
  EXPECT_EQ(offer_after(1s).at(0).placement.node_name, "b");
}

TEST_F(CsiClaims, AVolumeCountsFromWhenItIsAskedFor) {
  register_driver("b", 1);
  for (const char* name : {"one", "two"}) put_claim(name, "'storageClassName': 'csi'");
  EXPECT_TRUE(contains(harness_.place(user("first", {"one"})), "waits on b"));
  EXPECT_TRUE(contains(harness_.place(user("second", {"two"})), "exceed max volume count"));
  EXPECT_THAT(writes(), ElementsAre("one@b"));
}

TEST_F(CsiClaims, AVolumeIsProvisionedWhereItsDriverPublishesRoomForIt) {
  harness_.put_storage(CsiDriver{{.name = "disks"}, true});
  for (const char* node : {"a", "b", "c"}) register_driver(node);
  put_capacity("a", "'capacity': '9Gi', 'maximumVolumeSize': '1Gi'");
  put_capacity("b", "'capacity': '9Gi', 'storageClassName': 'other'");
  put_capacity("c", "'capacity': '9Gi', 'nodeTopology': null");
  put_claim("data", "'storageClassName': 'csi'");
  EXPECT_TRUE(
      contains(harness_.place(user("db", {"data"})), "3 node(s) did not have enough free storage"));
  put_capacity("c", "'capacity': '2Gi'");
  offer_after(1s);
  EXPECT_THAT(writes(), ElementsAre("data@c"));

  // The new volume takes the room before its claim is bound.
  put_claim("data", "'storageClassName': 'csi'", "Pending", "c");
  put_capacity("c", "'capacity': '0'");
  offer_after(5s);
  EXPECT_THAT(writes(), IsEmpty());
}

TEST_F(CsiClaims, AGenericEphemeralVolumeNeedsTheClaimThatWasMadeForItsPod) {
  const Json pod =
      pod_json("db", "'volumes': [{'name': 'data', 'ephemeral': {'volumeClaimTemplate': {}}}]");
  EXPECT_TRUE(contains(harness_.place(pod), "waiting for ephemeral volume controller"));
  const auto put_claim_of = [&](const std::string& owner) {
    harness_.put_claim(json(
        "{'metadata': {'namespace': 'default', 'name': 'db-data', 'ownerReferences': [{'uid': '" +
        owner + "', 'controller': true}]}, 'spec': {'storageClassName': 'made'}}"));
    offer_after(1s);
  };
  put_claim_of("an-earlier-pod");
  EXPECT_TRUE(contains(harness_.last_warning("db"), "pod is not owner"));
  put_claim_of("db");
  EXPECT_THAT(writes(), ElementsAre("db-data@a"));
}

TEST_F(CsiClaims, ANodeWhoseVolumesNoMinionCanReleaseIsNotReady) {
  const auto planned_readiness = [&] {
    const Json conditions =
        encode_node_status_patch(harness_.plan("a"), WallTime())["status"]["conditions"];
    return conditions.size() > 0 ? conditions.items().front()["reason"].string() : "";
  };
  const auto deactivate = [&](bool deactivated) {
    harness_.agents.front().deactivated = deactivated;
    harness_.poll_master();
  };
  deactivate(true);
  EXPECT_EQ(planned_readiness(), "");
  harness_.change_node("a", [](Node& node) { node.has_mounted_volumes = true; });
  EXPECT_EQ(planned_readiness(), "VolumesNotReleased");
  harness_.change_node("a", [](Node& node) { node.ready = false; });
  EXPECT_EQ(planned_readiness(), "");
  deactivate(false);
  EXPECT_EQ(planned_readiness(), "MesosAgentReady");
}

TEST(VolumesInUse, AreClearedFromAnIdleNodeOnlyIfAKubeletLeftThem) {
  const auto cleared_fields = [](const std::string& version) {
    return decode_node(json("{'status': {'volumesInUse': ['v'], 'nodeInfo': {'kubeletVersion': '" +
                            version + "'}}}"))
        .reported_fields;
  };
  EXPECT_THAT(cleared_fields("v1.34.0"), ElementsAre("volumesInUse"));
  EXPECT_THAT(cleared_fields("v1.34.0+minion.0.1.0"), IsEmpty());
}

}  // namespace
}  // namespace minion::scheduler
