#include "claims.h"

namespace minion::scheduler {
namespace {

using test::contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

TEST_F(Claims, APodWaitsForAnImmediateClaimAndThenFollowsTheVolume) {
  EXPECT_TRUE(contains(harness_.place(user("db", {"data"})), "\"data\" not found"));
  put_volume("disk", "c", "'storageClassName': ''");
  put_claim("data", "'storageClassName': ''");
  EXPECT_THAT(offer_after(1s), IsEmpty());
  EXPECT_TRUE(contains(harness_.last_warning("db"), "is not bound"));
  EXPECT_THAT(writes(), IsEmpty());
  show_binding("data", "disk", "c");
  EXPECT_EQ(offer_after(1s).at(0).placement.node_name, "c");
}

TEST_F(Claims, AVolumeThatCannotBeUsedIsNamed) {
  put_claim("data", "'volumeName': 'disk'", "Bound");
  for (const auto& [spec, reason] :
       StringMap{{"'local': null, 'iscsi': {'lun': 1}", "other than csi, nfs, local or hostPath"},
                 {"'local': null, 'nfs': {'path': '/'}, 'volumeMode': 'Block'", "volumeMode Block"},
                 {"'mountOptions': ['noexec']", "mountOptions"},
                 {kept_for("earlier"), "is not bound"}}) {
    put_volume("disk", "a", kept_for("data") + ", " + spec, "Bound");
    EXPECT_TRUE(contains(harness_.place(user("db", {"data"})), reason));
  }
}

TEST_F(Claims, ReadWriteOncePodAdmitsOne) {
  put_volume("disk", "c", kept_for("data"), "Bound");
  put_claim("data", "'volumeName': 'disk', 'accessModes': ['ReadWriteOncePod']", "Bound");
  EXPECT_EQ(harness_.place(user("one", {"data"})), "c");
  EXPECT_TRUE(contains(harness_.place(user("two", {"data"})), "and pod one has it"));
}

TEST_F(Claims, OnlyAVolumeThatIsAllTheClaimAsksForWillDo) {
  put_claim("data");
  for (const std::string spec :
       {"'capacity': {'storage': '1Gi'}", "'storageClassName': 'other'",
        "'accessModes': ['ReadOnlyMany']", "'volumeMode': 'Block'",
        "'volumeAttributesClassName': 'fast'", "'claimRef': {'name': 'another'}"}) {
    put_volume("disk", "a", spec);
    EXPECT_TRUE(contains(harness_.place(user("db", {"data"})),
                         "3 node(s) didn't find available persistent volumes to bind "
                         "(persistentvolumeclaim \"data\" needs 2Gi of class late)"))
        << spec;
  }
  put_volume("disk", "a", "'x': 0", "Released");
  EXPECT_THAT(offer_after(1s), IsEmpty());
  put_claim("data", "'selector': {'matchLabels': {'fast': 'yes'}}");
  put_volume("disk", "a");
  EXPECT_THAT(offer_after(1s), IsEmpty());
  EXPECT_THAT(writes(), IsEmpty());
}

TEST_F(Claims, TheSmallestVolumeIsBoundWithNoOfferHeldAndThenThePodGoesThere) {
  put_claim("data");
  put_volume("large", "b", "'capacity': {'storage': '9Gi'}");
  put_volume("small", "b");
  harness_.put_pod(user("db", {"data"}));
  harness_.forget_actions();
  ASSERT_THAT(offer_after(1s), IsEmpty());
  EXPECT_THAT(writes(), ElementsAre("small=data"));
  EXPECT_EQ(last_patch_.write.patch["metadata"]["resourceVersion"].text(), "3");
  EXPECT_THAT(harness_.take<mesos::call::Decline>().at(0).offers, SizeIs(3));
  EXPECT_EQ(harness_.place(pod_json("other")), "a");

  // Either watch may be the first to show the binding.
  put_claim("data", "'volumeName': 'small'", "Bound");
  EXPECT_THAT(offer_after(5s), IsEmpty());
  EXPECT_TRUE(
      contains(harness_.last_warning("db"), "waits on b for persistentvolumeclaim \"data\""));
  put_volume("small", "b", kept_for("data"), "Bound");
  EXPECT_EQ(offer_after(1s).at(0).placement.node_name, "b");
  EXPECT_THAT(writes(), IsEmpty());
}

TEST_F(Claims, TwoPodsNeverTakeOneVolumeAndADeletedPodFreesIts) {
  put_volume("disk", "a");
  for (const std::string name : {"one", "two"}) {
    put_claim(name);
    harness_.put_pod(user(name, {name}));
  }
  offer_after(1s);
  EXPECT_THAT(writes(), ElementsAre("disk=one"));
  offer_after(1s);
  EXPECT_THAT(writes(), IsEmpty());
  EXPECT_TRUE(contains(harness_.last_warning("two"), "didn't find available persistent volumes"));
  harness_.delete_pod("one");
  offer_after(1s);
  EXPECT_THAT(writes(), ElementsAre("disk=two"));
}

TEST_F(Claims, TwoPodsNeverBindOneClaim) {
  put_volume("first", "a");
  put_volume("second", "b");
  put_claim("data");
  for (const std::string name : {"one", "two"}) harness_.put_pod(user(name, {"data"}));
  offer_after(1s);
  EXPECT_THAT(writes(), ElementsAre("first=data"));
  show_binding("data", "first", "a");
  EXPECT_THAT(offer_after(1s), SizeIs(2));
}

TEST_F(Claims, AllOfAPodsClaimsMustBeMetOnOneNode) {
  put_claim("small");
  put_claim("large", "'resources': {'requests': {'storage': '5Gi'}}");
  put_volume("alone", "a", "'capacity': {'storage': '5Gi'}");
  put_volume("b-large", "b", "'capacity': {'storage': '5Gi'}");
  put_volume("b-small", "b");
  harness_.put_pod(user("db", {"small", "large"}));
  offer_after(1s);
  EXPECT_THAT(writes(), ElementsAre("b-large=large", "b-small=small"));
}

TEST_F(Claims, PodsWithMutualAntiAffinityGetVolumesOnDifferentNodes) {
  for (const auto& [name, node] : StringMap{{"a1", "a"}, {"a2", "a"}, {"b1", "b"}})
    put_volume(name, node);
  for (const std::string name : {"one", "two"}) {
    put_claim(name);
    harness_.put_pod(
        user(name, {name},
             "'affinity': {'podAntiAffinity': {'requiredDuringSchedulingIgnoredDuringExecution': "
             "[{'labelSelector': {'matchLabels': {'app': 'db'}}, 'topologyKey': "
             "'kubernetes.io/hostname'}]}}"));
    offer_after(1s);
  }
  EXPECT_THAT(writes(), ElementsAre("a1=one", "b1=two"));
  show_binding("one", "a1", "a");
  EXPECT_EQ(offer_after(1s).at(0).placement.pod_name, "one");
}

TEST_F(Claims, ThePodsRoomIsKeptWhileItWaits) {
  put_volume("disk", "a");
  put_claim("data");
  harness_.put_pod(user("db", {"data"}, requests("5")));
  offer_after(1s);
  const std::string on_a = ", 'nodeSelector': {'kubernetes.io/hostname': 'a'}";
  EXPECT_TRUE(
      contains(harness_.place(pod_json("large", requests("5") + on_a)), "kept for another"));
  EXPECT_EQ(harness_.place(pod_json("small", requests("1") + on_a)), "a");
}

TEST_F(Claims, ARefusedWriteFreesTheVolumeAndThePodIsTriedAgain) {
  put_volume("first", "a");
  put_volume("second", "b");
  put_claim("data");
  harness_.put_pod(user("db", {"data"}));
  offer_after(1s);
  EXPECT_THAT(writes(), ElementsAre("first=data"));
  harness_.core().patch_ended(last_patch_, fail("it has been modified"), harness_.now());
  put_volume("first", "a", kept_for("another"));
  EXPECT_TRUE(contains(harness_.last_warning("db"), "it has been modified"));
  offer_after(2s);
  EXPECT_THAT(writes(), ElementsAre("second=data"));
}

TEST_F(Claims, ProvisioningIsAskedForWithinTheClasssTopologyAndUndoneAfterTheTimeout) {
  put_class("made",
            "'provisioner': 'example.com/disks', 'allowedTopologies': [{'matchLabelExpressions': "
            "[{'key': 'kubernetes.io/hostname', 'values': ['b', 'c']}]}]");
  const std::string made = "'storageClassName': 'made'";
  put_claim("data", made);
  harness_.put_pod(user("db", {"data"}));
  offer_after(1s);
  EXPECT_THAT(writes(), ElementsAre("data@b"));
  put_claim("data", made, "Pending", "b");
  harness_.pass(10min - 1ms);
  EXPECT_THAT(writes(), IsEmpty());
  harness_.pass(1ms);
  EXPECT_THAT(writes(), ElementsAre("data@"));
  EXPECT_TRUE(contains(harness_.last_warning("db"), "to be provisioned: --bind-timeout is 10m"));

  put_claim("data", made);
  harness_.change_node("b", [](Node& node) { node.cordoned = true; });
  offer_after(2s);
  EXPECT_THAT(writes(), ElementsAre("data@c"));
  show_binding("data", "new", "c");
  EXPECT_EQ(offer_after(1s).at(0).placement.node_name, "c");
}

TEST_F(Claims, AProvisionerThatGivesTheNodeBackEndsTheReservation) {
  put_claim("data", "'storageClassName': 'made'", "Pending", "c");
  EXPECT_TRUE(contains(harness_.place(user("db", {"data"})), "waits on c"));
  EXPECT_THAT(writes(), IsEmpty());
  put_claim("data", "'storageClassName': 'made'");
  harness_.pass(500ms);
  EXPECT_TRUE(contains(harness_.last_warning("db"), "withdrawn"));
}

TEST_F(Claims, ASelectionThatWasLeftBehindPinsNoPodToANodeThatRefusesIt) {
  put_claim("data", "'storageClassName': 'made'", "Pending", "c");
  harness_.change_node("c", [](Node& node) { node.cordoned = true; });
  harness_.place(user("db", {"data"}));
  EXPECT_THAT(writes(), ElementsAre("data@a"));
}

TEST_F(Claims, APodWhoseVolumeIsReadyPreemptsIfItsRoomHasGone) {
  harness_.settle(pod_json("low", requests("3") + ", 'nodeName': 'a'"));
  put_volume("disk", "a");
  put_claim("data");
  harness_.place(user("db", {"data"}, requests("3") + ", 'priority': 1"));
  harness_.held_by_others[mesos::AgentId("a")].add(resource_group(4, 0));
  show_binding("data", "disk", "a");
  EXPECT_THAT(harness_.evictions(), ElementsAre("low"));
}

}  // namespace
}  // namespace minion::scheduler
