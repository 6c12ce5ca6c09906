#include "executor/network/options.h"

#include "common/base/node_options.h"
#include "common/base/strings.h"
#include "common/contract/pod_network.h"
#include "network/tunnel.h"

namespace minion::executor {
namespace {

Result<> set_pod_network(std::string_view name, std::string& chosen) {
  if (name.empty() || name == "host" || name == "none" || name == "default" ||
      name.starts_with("container:")) {
    return fail(
        "\"{}\" is no network for pods; give overlay, routed, cni, bridge, or a Docker network's "
        "name",
        printable(name));
  }
  chosen = name;
  return {};
}

}  // namespace

NetworkOptions::NetworkOptions()
    : name(under_mesos() ? contract::kOverlayNetwork : contract::kBridgeNetwork),
      tunnel_port(network::kDefaultTunnelPort),
      enforces_policies(under_mesos()) {}

void add_flags(FlagSet& flags, NetworkOptions& options) {
  flags.add(
      "pod-network", "NAME", options.name,
      [&options](std::string_view name) { return set_pod_network(name, options.name); },
      "The pods' network: overlay, routed, cni, bridge, or a Docker network's name. Under Mesos "
      "the "
      "default is overlay.");
  network::add_tunnel_flag(flags, options.tunnel_port);
  flags.add("network-policy", options.enforces_policies,
            "Enforces NetworkPolicies on the overlay or routed network, which needs "
            "minion-scheduler in the cluster. It is true under Mesos.");
  flags.add("cni-conf-dir", options.cni_conf_dir,
            "With --pod-network=cni, the directory whose first file describes the network.");
  flags.add("cni-bin-dir", options.cni_bin_dirs,
            "With --pod-network=cni, the plugins' directories, with colons between them.");
  flags.add("cni-enforces-policies", options.cni_enforces_policies,
            "Says that the CNI plugins enforce NetworkPolicies, so Minion gives no warning.");
}

}  // namespace minion::executor
