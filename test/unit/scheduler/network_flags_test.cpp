#include "harness.h"
#include "scheduler/options.h"

namespace minion::scheduler {
namespace {

// The network, whether it has host-port endpoints, and the range. Or else the error.
std::string network_for(Arguments arguments) {
  Options options;
  FlagSet flags("minion-scheduler", "", "");
  add_flags(flags, options);
  arguments.emplace_back("--kubeconfig=unread");
  if (const auto parsed = flags.parse(arguments); !parsed) return parsed.error().message;
  if (const auto checked = check_options(options); !checked) return checked.error().message;
  const Settings& settings = options.settings;
  return fmt::format("{} {} {}", settings.pod_network, settings.host_port_endpoints,
                     settings.cluster_cidr);
}

TEST(NetworkFlags, HostPortEndpointsDefaultToWhatEachNetworkWasReleasedWith) {
  for (const auto& [arguments, expected] : std::vector<std::pair<Arguments, std::string>>{
           {{}, "overlay false 10.224.0.0/11"},
           {{"--pod-network="}, "overlay false"},
           {{"--host-port-endpoints"}, "overlay true"},
           {{"--pod-network=cni"}, "cni false"},
           {{"--pod-network=bridge"}, "bridge true"},
           {{"--pod-network=weave"}, "weave true"},
           {{"--pod-network=routed"}, "routed true"},
           {{"--pod-network=routed", "--host-port-endpoints=false"}, "routed false"},
           {{"--minion-arg=--pod-network=weave"}, "weave true"},
       }) {
    EXPECT_THAT(network_for(arguments), testing::StartsWith(expected));
  }
}

TEST(NetworkFlags, TheClusterCidrHoldsAtLeastOneRangeOfOrdinaryAddresses) {
  for (const auto& [range, expected] : {
           std::pair("192.168.7.0/24", "false 192.168.7.0/24"),
           {"10.0.0.0/25", "too small"},
           {"10.0.0.0", "not an IPv4 range"},
           {"fd00::/16", "not an IPv4 range"},
           {"0.0.0.0/0", "holds loopback"},
           {"168.0.0.0/6", "holds loopback"},
           {"224.0.0.0/16", "holds loopback"},
       }) {
    EXPECT_THAT(network_for({fmt::format("--cluster-cidr={}", range)}),
                testing::HasSubstr(expected));
  }
}

}  // namespace
}  // namespace minion::scheduler
