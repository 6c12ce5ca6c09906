#include "network/route_plan.h"

#include <gmock/gmock.h>

#include "common/base/strings.h"
#include "common/contract/pod_network.h"
#include "common/net/pod_bridges.h"
#include "support/temp_dir.h"

namespace minion::network {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Peer node(const std::string& name, const std::string& ips, const std::string& ranges,
          const std::string& network = "routed") {
  Json addresses = Json::array({Json::object({{"type", "ExternalIP"}, {"address", "192.0.2.1"}})});
  for (const std::string& ip : split(ips, ' ')) {
    addresses.push(Json::object({{"type", "InternalIP"}, {"address", ip}}));
  }
  const Json annotations = Json().set_unless_empty(contract::kPodNetworkAnnotation, network);
  return decode_node_peer(
      Json::object({{"metadata", Json::object({{"name", name}, {"annotations", annotations}})},
                    {"spec", Json::object({{"podCIDRs", split(ranges, ' ')}})},
                    {"status", Json::object({{"addresses", addresses}})}}));
}

Peer this_node() {
  return node("self", "10.0.0.1", "10.244.1.0/24");
}

RoutePlan plan_for_self(const std::vector<Peer>& nodes, Role role = Role::kRouted,
                        const std::string& other_network = "172.17.0.0/16") {
  const Subnet link = Subnet::parse("10.0.0.0/24").value();
  const Underlay underlay{.on_link = {link},
                          .networks = {link, Subnet::parse(other_network).value()}};
  std::vector<const Peer*> pointers;
  for (const Peer& each : nodes) pointers.push_back(&each);
  return plan_routes("self", role, underlay, pointers);
}

std::vector<std::string> routes_of(const RoutePlan& plan) {
  std::vector<std::string> texts;
  for (const auto& [range, route] : plan.routes) {
    texts.push_back(fmt::format("{} {} {}{}", range,
                                route.path == Path::kDirect ? "via" : "tunnelled to", route.host,
                                route.may_be_direct ? " for now" : ""));
  }
  return texts;
}

TEST(Subnet, IsReadStrictlyAndLosesItsHostBits) {
  EXPECT_EQ(Subnet::parse("10.244.1.7/23").value().str(), "10.244.0.0/23");
  EXPECT_EQ(Subnet::parse("10.244.1.7/32").value().last().str(), "10.244.1.7");
  EXPECT_EQ(Subnet::parse("10.244.1.7/0").value().last().str(), "255.255.255.255");
  for (const char* text : {"", "10.0.0.0", "10.0.0.0/33", "10.0.0.0/-1", "10.0.0.0/8 -j", "::/0"}) {
    EXPECT_FALSE(Subnet::parse(text)) << text;
  }
}

TEST(RoutePlan, HasARouteToEachOtherHostThatHasARangeAndAnAddress) {
  const RoutePlan plan = plan_for_self(
      {this_node(), node("dual", "fd00::2 10.0.0.2", "fd01::/64 10.244.2.0/24"),
       node("no-range", "10.0.0.3", ""), node("no-address", "", "10.244.4.0/24"),
       node("same-host", "10.0.0.1", "10.244.5.0/24"), node("next", "10.0.0.6", "10.244.0.0/24")});
  EXPECT_EQ(plan.own_range.value().str(), "10.244.1.0/24");
  EXPECT_THAT(routes_of(plan),
              ElementsAre("10.244.0.0/24 via 10.0.0.6", "10.244.2.0/24 via 10.0.0.2"));
  EXPECT_THAT(plan.problems, IsEmpty());
}

TEST(RoutePlan, ABadRangeIsNamedAndStopsNoOtherRoute) {
  const StringMap complaints = {{"0.0.0.0/0", "holds the node address"},
                                {"10.0.0.2/32", "holds the node address 10.0.0.2"},
                                {"127.0.0.0/24", "not of ordinary addresses"},
                                {"10.244.1.128/25", "overlaps"},
                                {"10.244.0.0/16", "overlaps"},
                                {"10.244.2.0/24", "overlaps"}};
  for (const auto& [range, complaint] : complaints) {
    const RoutePlan plan = plan_for_self(
        {node("good", "10.0.0.2", "10.244.2.0/24"), node("bad", "10.0.0.3", range), this_node()});
    EXPECT_TRUE(plan.own_range) << range;
    EXPECT_THAT(routes_of(plan), ElementsAre("10.244.2.0/24 via 10.0.0.2")) << range;
    EXPECT_THAT(plan.problems, ElementsAre(AllOf(HasSubstr("Node bad"), HasSubstr(complaint))));
  }
}

TEST(RoutePlan, ANewNodeTakesNothingFromAnOlderOne) {
  for (Peer newcomer :
       {node("new", "10.244.1.1", "10.244.3.0/24"), node("new", "10.244.2.1", "10.244.3.0/24"),
        node("new", "10.0.0.3", "10.244.2.0/25"), node("new", "10.0.0.3", "10.0.0.2/32")}) {
    SCOPED_TRACE(fmt::format("{} {}", *newcomer.ip, *newcomer.pods));
    newcomer.created += 1s;
    const RoutePlan plan =
        plan_for_self({newcomer, node("old", "10.0.0.2", "10.244.2.0/24"), this_node()});
    EXPECT_TRUE(plan.own_range);
    EXPECT_THAT(routes_of(plan), ElementsAre("10.244.2.0/24 via 10.0.0.2"));
    EXPECT_THAT(plan.problems, ElementsAre(HasSubstr("Node new")));
  }
}

TEST(RoutePlan, NoRouteCoversThisHostsOwnAddress) {
  const Peer self = decode_node_peer(Json::parse(R"({
      "metadata": {"name": "self", "creationTimestamp": "2026-01-01T00:00:00Z"},
      "status": {"addresses": [{"type": "InternalIP", "address": "10.244.2.9"}]}})")
                                         .value());
  const Peer old = node("old", "10.0.0.2", "10.244.2.0/24");
  ASSERT_GT(self.created, old.created);
  const RoutePlan plan = plan_for_self({self, old});
  EXPECT_THAT(routes_of(plan), IsEmpty());
  EXPECT_THAT(plan.problems, ElementsAre(HasSubstr("holds the node address 10.244.2.9")));
}

TEST(RoutePlan, SaysWhyThisNodeHasNoRange) {
  const auto reason = [](const std::vector<Peer>& nodes) {
    const RoutePlan plan = plan_for_self(nodes);
    return plan.own_range ? "" : plan.own_range.error().message;
  };
  EXPECT_THAT(reason({}), HasSubstr("there is no Node self"));
  EXPECT_THAT(reason({node("self", "10.0.0.1", "")}), HasSubstr("--allocate-node-cidrs"));
  EXPECT_THAT(reason({node("self", "10.0.0.1", "fd01::/64")}), HasSubstr("IPv6"));
  EXPECT_THAT(reason({node("self", "10.0.0.1", "10.0.0.0/24")}), HasSubstr("node address"));
}

TEST(RoutePlan, ThePathDependsOnBothEndsNetworks) {
  Peer idle = node("idle", "10.0.0.6", "10.244.6.0/24", "");
  idle.role = Role::kIdle;
  const Peer gateway = decode_gateway_peer(Json::parse(R"({"metadata": {
      "namespace": "minion-network", "name": "gateway-7",
      "annotations": {"k8s.mesosphere.io/gatewayIP": "10.0.0.9"}}})")
                                               .value());
  const std::vector<Peer> peers = {this_node(),
                                   node("near", "10.0.0.2", "10.244.2.0/24", "overlay"),
                                   node("far", "10.0.1.3", "10.244.3.0/24", "overlay"),
                                   node("routed", "10.0.0.4", "10.244.4.0/24"),
                                   node("cni", "10.0.0.5", "10.244.5.0/24", "cni"),
                                   idle,
                                   node("silent", "10.0.0.7", "10.244.7.0/24", ""),
                                   node("silent-and-far", "10.0.1.8", "10.244.8.0/24", ""),
                                   gateway};
  EXPECT_THAT(
      routes_of(plan_for_self(peers, Role::kOverlay)),
      ElementsAre("10.244.2.0/24 tunnelled to 10.0.0.2 for now",
                  "10.244.3.0/24 tunnelled to 10.0.1.3", "10.244.4.0/24 via 10.0.0.4",
                  "10.244.5.1/32 tunnelled to 10.0.0.5", "10.244.6.0/24 tunnelled to 10.0.0.6",
                  "10.244.7.0/24 via 10.0.0.7", "169.254.78.7/32 tunnelled to 10.0.0.9"));
  const RoutePlan of_guest = plan_for_self(peers, Role::kGuest);
  EXPECT_EQ(of_guest.own_range.value().str(), "10.244.1.1/32");
  EXPECT_THAT(routes_of(of_guest),
              ElementsAre("10.244.2.0/24 tunnelled to 10.0.0.2",
                          "10.244.3.0/24 tunnelled to 10.0.1.3", "10.244.4.0/24 via 10.0.0.4"));
}

TEST(RoutePlan, NoRangeTakesAddressesFromOneOfTheHostsNetworks) {
  const std::vector<Peer> nodes = {this_node(), node("other", "10.0.0.2", "10.244.2.0/24")};
  const RoutePlan plan = plan_for_self(nodes, Role::kOverlay, "10.244.0.0/22");
  EXPECT_THAT(plan.own_range.error().message,
              HasSubstr("overlaps this host's network 10.244.0.0/22"));
  EXPECT_THAT(routes_of(plan), IsEmpty());
  EXPECT_TRUE(plan_for_self(nodes, Role::kOverlay, "10.244.1.0/24").own_range);
}

TEST(RoutePlan, OnlyAPeerThatShouldAnswerCountsAsCutOff) {
  std::vector<Peer> nodes = {this_node(), node("other", "10.0.0.2", "10.244.2.0/24")};
  nodes[1].role = Role::kOverlay;
  nodes[1].answers = false;
  EXPECT_EQ(plan_for_self(nodes, Role::kOverlay, "10.244.2.0/25").cut_off, "");
  nodes[1].answers = true;
  EXPECT_THAT(plan_for_self(nodes, Role::kOverlay, "10.244.2.0/25").cut_off,
              HasSubstr("of the Node other overlaps this host's network 10.244.2.0/25"));
}

TEST(Peer, TheSchedulersRangeWinsAndOnlyAReadyNodeThatIsSetUpShouldAnswer) {
  const auto peer = [](const char* ready, const char* reason) {
    return decode_node_peer(Json::parse(fmt::format(R"({{
        "metadata": {{"annotations": {{"k8s.mesosphere.io/podCIDR": "10.224.3.0/24"}}}},
        "spec": {{"podCIDRs": ["10.244.1.0/24"]}},
        "status": {{"conditions": [{{"type": "Ready", "status": "{}"}},
                                   {{"type": "PodNetworkReady", "reason": "{}"}}]}}}})",
                                                    ready, reason))
                                .value());
  };
  EXPECT_EQ(peer("True", "Ready").pods->str(), "10.224.3.0/24");
  EXPECT_TRUE(peer("True", "PeersUnreachable").answers);
  EXPECT_FALSE(peer("True", "SetupFailed").answers);
  EXPECT_FALSE(peer("Unknown", "Ready").answers);
}

TEST(PodBridges, OnlyPlainNamesPassFromTheExecutorToTheProxy) {
  const test::TempDir directory;
  EXPECT_THAT(read_pod_bridges(directory.path()), ElementsAre("docker0", "minion0"));
  EXPECT_TRUE(announce_pod_bridge(directory.path(), "br-0123456789ab"));
  for (const char* name : {"", "..", "../up", "br*", "sixteen-letters-"}) {
    EXPECT_FALSE(announce_pod_bridge(directory.path(), name)) << name;
  }
  directory.write("pod-bridges.v1/a\"b", "");
  EXPECT_THAT(read_pod_bridges(directory.path()),
              ElementsAre("br-0123456789ab", "docker0", "minion0"));
}

}  // namespace
}  // namespace minion::network
