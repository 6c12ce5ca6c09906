#include "proxy/plan.h"

#include <gmock/gmock.h>

#include "common/base/strings.h"
#include "proxy/costs.h"
#include "proxy/health_server.h"
#include "samples.h"
#include "support/results.h"

namespace minion::proxy {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kNodePort = R"("ports": [{"name": "http", "port": 80, "nodePort": 30080}])";
constexpr const char* kDraining = R"("ready": false, "serving": true, "terminating": true)";

std::vector<std::string> frontends(const Plan& plan) {
  std::vector<std::string> list;
  for (const auto& entry : plan.routes) list.push_back(entry.first.str());
  return list;
}

std::vector<std::string> cluster_backends(const std::string& spec, const Slices& slices,
                                          const Host& host = first_node()) {
  return texts(plan_service(*service(spec), slices, host).routes.at(0).second.backends);
}

TEST(Plan, UsesOneKindOfSliceOnly) {
  const Slices both = {slice({endpoint(1)}), slice({.endpoints = endpoint(2),
                                                    .manager = "endpointslice-controller.k8s.io"})};
  Host routed = first_node();
  routed.host_port_endpoints = false;
  EXPECT_THAT(cluster_backends("", both), ElementsAre("10.0.0.1:31000"));
  EXPECT_THAT(cluster_backends("", {both[1]}), IsEmpty());
  EXPECT_THAT(cluster_backends("", both, routed), ElementsAre("10.0.0.2:31000"));
  EXPECT_THAT(cluster_backends(R"("selector": null)", both), ElementsAre("10.0.0.2:31000"));
}

TEST(Plan, WithoutTheFlagPrefersHostPortsWhereTheyArePublished) {
  const auto pods = slice({.endpoints = endpoint(2), .manager = "endpointslice-controller.k8s.io"});
  Host host = first_node();
  host.host_port_endpoints.reset();
  EXPECT_THAT(cluster_backends("", {pods}, host), ElementsAre("10.0.0.2:31000"));
  EXPECT_THAT(cluster_backends("", {pods, slice({endpoint(1)})}, host),
              ElementsAre("10.0.0.1:31000"));
  EXPECT_THAT(cluster_backends("", {pods, slice({""})}, host), IsEmpty());
}

TEST(Plan, MatchesPortsByNameAndProtocolAndCountsABackendOnce) {
  const Slices slices = {
      slice({endpoint(2) + "," + endpoint(1)}), slice({endpoint(2)}),
      slice({.endpoints = endpoint(3), .ports = R"({"name": "admin", "port": 31001})"}),
      slice(
          {.endpoints = endpoint(4), .ports = R"({"name": "http", "port": 1, "protocol": "UDP"})"}),
      slice({.endpoints = endpoint(5), .ports = R"({"name": "http"})"})};
  EXPECT_THAT(cluster_backends("", slices), ElementsAre("10.0.0.1:31000", "10.0.0.2:31000"));
}

TEST(Plan, DrainingEndpointsServeOnlyWhileNoneIsReady) {
  const std::string unready =
      endpoint(1, kDraining) + "," + endpoint(2, R"("ready": false)") + "," +
      endpoint(3, R"("ready": false, "serving": false, "terminating": true)");
  EXPECT_THAT(cluster_backends("", {slice({unready})}), ElementsAre("10.0.0.1:31000"));
  EXPECT_THAT(cluster_backends("", {slice({unready + "," + endpoint(4)})}),
              ElementsAre("10.0.0.4:31000"));
}

TEST(Plan, TheTrafficPoliciesAreIndependent) {
  const Slices slices = {slice({endpoint(1, kDraining) + "," + endpoint(2)})};
  const auto plan_with = [&](const char* policy) {
    return plan_service(*service(fmt::format(R"({}, "{}": "Local")", kNodePort, policy)), slices,
                        first_node());
  };
  const Plan internal = plan_with("internalTrafficPolicy");
  EXPECT_THAT(texts(internal.routes.at(0).second.backends), ElementsAre("10.0.0.1:31000"));
  EXPECT_THAT(texts(internal.routes.at(1).second.backends), ElementsAre("10.0.0.2:31000"));
  EXPECT_FALSE(internal.routes.at(1).second.outside_backends);

  const Plan external = plan_with("externalTrafficPolicy");
  EXPECT_FALSE(external.routes.at(0).second.outside_backends);
  EXPECT_THAT(texts(external.routes.at(1).second.backends), ElementsAre("10.0.0.2:31000"));
  EXPECT_THAT(texts(external.routes.at(1).second.outside_backends.value()),
              ElementsAre("10.0.0.1:31000"));
}

TEST(Plan, ServesEveryKindOfAddress) {
  const auto balanced =
      service(std::string(kNodePort) + R"(, "type": "LoadBalancer", "externalIPs": ["192.0.2.1"])",
              "web", R"({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}, {"ip": "192.0.2.2"},
                  {"ip": "192.0.2.3", "ipMode": "Proxy"}, {"hostname": "lb.example"}]}})");
  const Plan plan = plan_service(*balanced, {}, first_node());
  EXPECT_THAT(frontends(plan), ElementsAre("10.96.0.10:80/TCP", "10.0.0.1:30080/TCP",
                                           "192.0.2.1:80/TCP", "192.0.2.2:80/TCP"));
  EXPECT_THAT(plan.refusals, IsEmpty());
}

// The clients that are let in at each address of a load balancer's Service, or "all".
std::vector<std::string> sources_with(const std::string& ranges, const Host& host = first_node()) {
  const auto balanced =
      service(fmt::format(R"({}, "type": "LoadBalancer", "externalIPs": ["192.0.2.1", "192.0.2.2"],
                     "loadBalancerSourceRanges": [{}])",
                          kNodePort, ranges),
              "web", R"({"loadBalancer": {"ingress": [{"ip": "192.0.2.2"}]}})");
  std::vector<std::string> list;
  for (const auto& [frontend, route] : plan_service(*balanced, {}, host).routes) {
    std::vector<std::string> let_in;
    for (const Subnet& range : route.sources.value_or(SourceRanges())) {
      let_in.push_back(range.str());
    }
    list.push_back(route.sources ? join(let_in, " ") : "all");
  }
  return list;
}

TEST(Plan, SourceRangesFilterOnlyTheLoadBalancersAddress) {
  EXPECT_THAT(sources_with(R"(" 198.51.100.7/24 ", "198.51.100.0/24", "fd00::/8")"),
              ElementsAre("all", "all", "all", "198.51.100.0/24"));
  EXPECT_EQ(sources_with("").back(), "all");
  EXPECT_EQ(sources_with(R"("198.51.100.0/24", "0.0.0.0/0")").back(), "all");
}

TEST(Plan, SourceRangesThatCannotBeUsedLetNobodyIn) {
  EXPECT_EQ(sources_with(R"("fd00::/8")").back(), "");
  EXPECT_EQ(sources_with(R"("10.0.0.0/8 }; flush ruleset")").back(), "");
}

TEST(Plan, ANodeThatIsLetInMayCallFromItsOtherAddresses) {
  Host host = first_node();
  EXPECT_EQ(sources_with(R"("10.0.0.0/8")", host).back(), "10.0.0.0/8 192.0.2.2/32");
  host.binds_ports = true;
  EXPECT_EQ(sources_with(R"("10.0.0.0/8")", host).back(), "10.0.0.0/8 127.0.0.1/32 192.0.2.2/32");
}

TEST(Plan, BoundsTheSourceRanges) {
  std::vector<std::string> ranges;
  for (std::uint32_t i = 0; i <= kMostSourceRanges; ++i) {
    ranges.push_back(fmt::format(R"("{}/32")", Ipv4{2 << 24 | i}));
  }
  const auto wide = service(
      fmt::format(R"("type": "LoadBalancer", "loadBalancerSourceRanges": [{}])", join(ranges, ",")),
      "web", R"({"loadBalancer": {"ingress": [{"ip": "192.0.2.2"}]}})");
  const Plan plan = plan_service(*wide, {}, first_node());
  EXPECT_EQ(plan.routes.at(1).second.sources.value().size(), kMostSourceRanges);
  EXPECT_EQ(plan.refusals.at(0).reason, "TooManyAddresses");
  EXPECT_GT(cost_of(plan, first_node()), kSmallService);
  EXPECT_GT(held_size(*wide), kibibytes(7));
  EXPECT_EQ(cut_down(*wide).source_ranges.value().size(), 16);
}

TEST(Plan, AHealthCheckCountsTheReadyPodsOnThisNode) {
  const auto balanced = service(
      R"("type": "LoadBalancer", "externalTrafficPolicy": "Local", "healthCheckNodePort": 30001)");
  const auto check_with = [&](const Slices& slices) {
    const Plan plan = plan_service(*balanced, slices, first_node());
    EXPECT_THAT(frontends(plan), ElementsAre("10.96.0.10:80/TCP", "10.0.0.1:30001/TCP"));
    return plan.routes.back().second.health_check;
  };
  const auto second_pod =
      slice({.endpoints = endpoint(1), .ports = R"({"name": "http", "port": 31001})"});
  EXPECT_EQ(check_with({slice({endpoint(1) + "," + endpoint(2)}), second_pod}),
            (HealthCheck{"shop/web", 2}));
  EXPECT_EQ(check_with({slice({endpoint(1, kDraining) + "," + endpoint(2)})}).local_endpoints, 0);

  EXPECT_EQ(health_reply({"shop/web", 2}, true).status, 200);
  EXPECT_EQ(health_reply({"shop/web", 0}, true).status, 503);
  EXPECT_EQ(health_reply({"shop/web", 2}, false).status, 503);
}

TEST(Plan, AnUnknownNodeServesWhatDoesNotDependOnIt) {
  Host unknown = first_node();
  unknown.name.clear();
  unknown.ip.reset();
  const auto wide = service(R"("externalIPs": ["10.0.0.1"], "internalTrafficPolicy": "Local",
      "ports": [{"name": "http", "port": 31500, "nodePort": 30080}])");
  const Plan plan = plan_service(*wide, {slice({R"({"addresses": ["10.0.0.9"]})"})}, unknown);
  EXPECT_THAT(frontends(plan), ElementsAre("10.96.0.10:31500/TCP"));
  EXPECT_THAT(plan.routes.at(0).second.backends, IsEmpty());
}

TEST(Plan, NamesWhatItRefusesAndServesTheRest) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("clusterIPs": ["fd00::1", "10.96.0.10"])", "spec.clusterIPs: fd00::1 is not served"},
      {R"("externalIPs": ["2001:db8::1"])", "Minion has no IPv6"},
      {R"("externalIPs": ["169.254.1.1"])", "not an ordinary IPv4 address"},
      {R"("externalIPs": ["192.0.2.1 }; flush ruleset"])", "not an ordinary IPv4 address"},
      {R"("ports": [{"port": 80}, {"port": 9, "protocol": "QUIC"}])", "9/QUIC is not served"},
      {R"("ports": [{"port": 80, "nodePort": 31000}])", "Mesos gives 31000-32000 to tasks"}};
  for (const auto& [spec, message] : cases) {
    SCOPED_TRACE(spec);
    const auto odd =
        service(spec, "web", R"({"loadBalancer": {"ingress": [{"ip": "192.0.2.2"}]}})");
    const Plan plan = plan_service(*odd, {}, first_node());
    EXPECT_THAT(frontends(plan), ElementsAre("10.96.0.10:80/TCP"));
    ASSERT_EQ(plan.refusals.size(), 1);
    EXPECT_TRUE(test::contains(plan.refusals[0].message, message));
  }
}

TEST(Plan, OnlyTheKernelServesSctp) {
  const auto mixed = service(R"("ports": [{"port": 80}, {"port": 80, "protocol": "SCTP"}])");
  Host host = first_node();
  const Plan in_kernel = plan_service(*mixed, {}, host);
  EXPECT_THAT(frontends(in_kernel), ElementsAre("10.96.0.10:80/TCP", "10.96.0.10:80/SCTP"));
  EXPECT_THAT(in_kernel.refusals, IsEmpty());

  host.binds_ports = true;
  const Plan in_userspace = plan_service(*mixed, {}, host);
  EXPECT_THAT(frontends(in_userspace), ElementsAre("10.96.0.10:80/TCP"));
  EXPECT_TRUE(test::contains(in_userspace.refusals.at(0).message, "80/SCTP is not served"));
}

TEST(Plan, AnExternalIpCannotTakeAPortOfMesos) {
  const auto grabbing = service(R"("externalIPs": ["10.0.0.1"], "ports": [{"port": 32000}])");
  const Plan plan = plan_service(*grabbing, {}, first_node());
  EXPECT_THAT(frontends(plan), ElementsAre("10.96.0.10:32000/TCP"));
  EXPECT_EQ(plan.refusals.at(0).reason, "PortBelongsToMesos");
}

TEST(Plan, AProxyThatBindsPortsTakesNoneOfMesos) {
  Host host = first_node();
  host.binds_ports = true;
  const Plan plan = plan_service(*service(R"("ports": [{"port": 31000}, {"port": 80}])"), {}, host);
  EXPECT_THAT(frontends(plan), ElementsAre("10.96.0.10:80/TCP"));
  EXPECT_EQ(plan.refusals.at(0).reason, "PortBelongsToMesos");
}

TEST(Plan, SaysWhenNoSliceIsIpv4) {
  const Slices named = {
      slice({.endpoints = R"({"addresses": ["db.example"]})", .manager = "me", .type = "FQDN"})};
  const Plan plan = plan_service(*service(R"("selector": null)"), named, first_node());
  EXPECT_TRUE(test::contains(plan.refusals.at(0).message, "addressType"));
}

TEST(Plan, ServicesWithoutAnAddressAskNothing) {
  for (const char* spec : {R"("clusterIP": "None", "clusterIPs": ["None"])",
                           R"("type": "ExternalName", "clusterIP": null, "clusterIPs": null)"}) {
    const Plan plan = plan_service(*service(spec), {slice({endpoint(1)})}, first_node());
    EXPECT_THAT(plan.routes, IsEmpty());
    EXPECT_THAT(plan.refusals, IsEmpty());
  }
}

TEST(Plan, BoundsTheBackends) {
  Slice large = *slice({""});
  for (std::uint32_t i = 0; i <= kMostBackends; ++i)
    large.endpoints.push_back({{1 << 24 | i}, true});
  const Plan plan = plan_service(*service(), {std::make_shared<const Slice>(large)}, first_node());
  EXPECT_EQ(plan.routes.at(0).second.backends.size(), kMostBackends);
  ASSERT_EQ(plan.refusals.size(), 1);
  EXPECT_EQ(plan.refusals[0].reason, "TooManyBackends");
}

TEST(Plan, BoundsTheProductOfAddressesPortsAndBackends) {
  std::vector<std::string> ports;
  std::vector<std::string> ips;
  Slice large = *slice({.ports = R"({"name": "p1", "port": 31000})"});
  for (std::uint32_t i = 1; i <= 1100; ++i) {
    ports.push_back(fmt::format(R"({{"name": "p{0}", "port": {0}}})", i));
    ips.push_back(fmt::format(R"("{}")", Ipv4{2 << 24 | i}));
    large.endpoints.push_back({{1 << 24 | i}, true});
  }
  const auto wide = service(
      fmt::format(R"("ports": [{}], "externalIPs": [{}])", join(ports, ","), join(ips, ",")));
  const Plan plan = plan_service(*wide, {std::make_shared<const Slice>(large)}, first_node());
  ASSERT_EQ(plan.routes.size(), 2000);
  EXPECT_EQ(plan.routes.at(0).second.backends.size(), 10);
  ASSERT_EQ(plan.refusals.size(), 3);
  EXPECT_TRUE(test::contains(plan.refusals[0].message, "first 1000 ports"));
  EXPECT_TRUE(test::contains(plan.refusals[1].message, "first 1 of its external addresses"));
  EXPECT_TRUE(test::contains(plan.refusals[2].message, "only 10 backends"));
}

TEST(Plan, BoundsTheRefusals) {
  std::vector<std::string> ports;
  for (int i = 0; i < 100; ++i) {
    ports.push_back(fmt::format(R"({{"port": {0}, "nodePort": {0}}})", 31000 + i));
  }
  const Plan plan =
      plan_service(*service(fmt::format(R"("ports": [{}])", join(ports, ","))), {}, first_node());
  EXPECT_EQ(plan.routes.size(), 100);
  EXPECT_EQ(plan.refusals.size(), kMostRefusals);
}

TEST(PortRanges, ReadsWhatMesosWrites) {
  const PortRanges ranges = PortRanges::parse("[31000-32000, 8080]").value();
  EXPECT_EQ(ranges.str(), "31000-32000,8080-8080");
  EXPECT_TRUE(ranges.contains(8080));
  EXPECT_FALSE(ranges.contains(32001));
  EXPECT_FALSE(PortRanges::parse("").value().contains(0));
  for (const char* text : {"5-4", "1-65536", "-1", "a", "1,,2", "1--2"}) {
    EXPECT_TRUE(test::failed_with(PortRanges::parse(text), "is not a range of ports")) << text;
  }
}

}  // namespace
}  // namespace minion::proxy
