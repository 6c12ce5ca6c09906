#include "harness.h"
#include "scheduler/policies/group_index.h"

namespace minion::scheduler {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class PolicyGroupsTest : public testing::Test {
 protected:
  PolicyGroupsTest() {
    for (const char* name : {"x", "y"}) index_.change_namespace(name, StringMap{{"team", name}});
  }

  GroupIndex::PolicyPointer add_policy(const std::string& ns, const std::string& peers) {
    auto policy = std::make_shared<const PolicyGroups>(
        decode_policy_groups(json("{'metadata': {'namespace': '" + ns +
                                  "'}, 'spec': {'policyTypes': ['Ingress'], "
                                  "'ingress': [{'from': [" +
                                  peers + "]}]}}")));
    index_.change(nullptr, policy);
    return policy;
  }

  void put_pod(
      const std::string& ns, const std::string& ip, const std::string& app,
      const std::function<void(Pod&)>& amend = [](Pod&) {}) {
    Pod pod;
    pod.meta = {.ns = ns, .name = ip, .labels = {{"app", app}}};
    pod.spec.node_name = "n";
    pod.status.pod_ip = ip;
    amend(pod);
    PodPointer& held = pods_[pod.meta.key()];
    const PodPointer before = std::exchange(held, std::make_shared<const Pod>(pod));
    index_.change(before, held);
  }

  void put_node(const std::string& name, const std::string& network, int number) {
    NodePointer& held = nodes_[name];
    const NodePointer before = held;
    held = std::make_shared<const Node>(decode_node(json(fmt::format(
        "{{'metadata': {{'name': '{0}', 'annotations': {{'k8s.mesosphere.io/scheduler': 's', "
        "'k8s.mesosphere.io/podNetwork': '{1}', 'k8s.mesosphere.io/podCIDR': "
        "'10.224.{2}.0/24'}}}}, "
        "'status': {{'addresses': [{{'type': 'InternalIP', 'address': '10.0.0.{2}'}}]}}}}",
        name, network, number))));
    index_.change(before, held);
  }

  // The members of each group that is due.
  std::vector<std::string> due() {
    std::vector<std::string> all;
    while (const auto group = index_.take_due()) {
      const auto plan = index_.plan(*group);
      std::string text = plan ? "" : "gone";
      for (const Address& member : plan ? plan->members : network::Members()) {
        text += (text.empty() ? "" : " ") + member.ip.str();
      }
      all.push_back(text);
    }
    return all;
  }

  std::map<std::string, PodPointer> pods_;
  std::map<std::string, NodePointer> nodes_;
  GroupIndex index_{pods_, nodes_};
};

constexpr const char* kWebPods = "{'podSelector': {'matchLabels': {'app': 'web'}}}";

TEST_F(PolicyGroupsTest, OnlyAChangeThatMattersMakesAGroupDue) {
  put_pod("x", "10.224.1.2", "web");
  add_policy("x", kWebPods);
  EXPECT_THAT(due(), ElementsAre("10.224.1.2"));
  put_pod("x", "10.224.1.2", "web");
  put_pod("x", "10.224.1.3", "db");
  put_pod("y", "10.224.1.4", "web");
  EXPECT_THAT(due(), IsEmpty());
  put_pod("x", "10.224.1.3", "web");
  put_pod("x", "10.224.1.2", "web", [](Pod& pod) { pod.status.phase = kube::Phase::kSucceeded; });
  EXPECT_THAT(due(), ElementsAre("10.224.1.3"));
}

TEST_F(PolicyGroupsTest, ASharedGroupFollowsNamespacesAndGoesWithItsLastPolicy) {
  const std::string of_team_y = "{'namespaceSelector': {'matchLabels': {'team': 'y'}}}";
  put_pod("x", "10.224.1.2", "web");
  const auto first = add_policy("x", of_team_y);
  const auto second = add_policy("y", of_team_y);
  EXPECT_THAT(due(), ElementsAre(""));
  index_.change_namespace("x", StringMap{{"team", "y"}});
  EXPECT_THAT(due(), ElementsAre("10.224.1.2"));
  index_.change(first, nullptr);
  EXPECT_THAT(due(), ElementsAre("10.224.1.2"));
  index_.change(second, nullptr);
  EXPECT_THAT(due(), ElementsAre("gone"));
}

TEST_F(PolicyGroupsTest, AnAddressThatIsNotThePodsAloneIsLeftOut) {
  put_node("n", "overlay", 1);
  due();
  put_pod("x", "10.224.1.2", "web");
  put_pod("x", "172.17.0.2", "web");
  put_pod("x", "10.224.1.1", "web", [](Pod& pod) { pod.spec.host_network = true; });
  add_policy("x", kWebPods);
  EXPECT_THAT(due(), ElementsAre("10.224.1.2"));
}

TEST_F(PolicyGroupsTest, AgentsOnOtherNetworksAreListedOnlyDuringAChangeOfMode) {
  put_node("a", "bridge", 1);
  put_node("b", "bridge", 2);
  EXPECT_THAT(due(), ElementsAre("gone"));
  put_node("a", "overlay", 1);
  EXPECT_THAT(due(), ElementsAre("10.0.0.2 10.224.2.1"));
  put_node("b", "overlay", 2);
  EXPECT_THAT(due(), ElementsAre("gone"));
}

TEST_F(PolicyGroupsTest, NamespacesTakeTurns) {
  put_pod("y", "10.224.1.2", "web");
  for (int i = 0; i < 3; ++i) {
    add_policy("x", fmt::format("{{'podSelector': {{'matchLabels': {{'n': '{}'}}}}}}", i));
  }
  add_policy("y", kWebPods);
  EXPECT_THAT(due(), ElementsAre("", "10.224.1.2", "", ""));
}

}  // namespace
}  // namespace minion::scheduler
