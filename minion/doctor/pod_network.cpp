// Whether pods can have a network here, and reach the other nodes' pods.
#include "common/contract/pod_network.h"

#include <unistd.h>

#include "minion/doctor/checks.h"
#include "minion/status/instance.h"
#include "minion/status/socket.h"
#include "network/cni/config.h"
#include "network/firewall/mesh_rules.h"

namespace minion::doctor {
namespace {

// Only a running minion knows its peers, and has a tunnel through which to try them.
Findings ask_minions(const RunOptions& options) {
  Findings findings;
  const auto instances = status::ask_instances(options.node().runtime_dir);
  for (const Json& answer : instances.value_or(std::vector<Json>())) {
    const auto executor = status::decode_instance(answer).executor;
    if (!executor) continue;
    const contract::NetworkReport& network = executor->network;
    for (const std::string& problem : network.problems)
      findings.push_back({Verdict::kError, problem});
    if (!network.problems.empty() || network.range.empty()) continue;
    findings.push_back(found(Verdict::kOk,
                             "the node has {} on the {} network, and no peer is silent",
                             network.range, network.mode));
  }
  return findings;
}

Finding check_rules(const executor::NetworkOptions& options) {
  if (geteuid() != 0) return {Verdict::kSkipped, "only root can check it, or keep the network"};
  const network::FirewallRules rules =
      network::mesh_rules({.own_range = {{0xc0000200}, 24}, .tunnel_port = options.tunnel_port});
  Loop loop;
  const Result<> usable = run_until_done(
      loop, nft::check(loop, fmt::format("table ip minion-check {{\n{}}}\n", rules.nftables)));
  if (usable) return {Verdict::kOk, "the pod network can use nftables"};
  return found(Verdict::kWarning,
               "{}; until nftables 1.0.6 or newer works here, the pod network uses iptables, and "
               "NetworkPolicies are not enforced",
               usable.error().message);
}

Finding check_cni(const executor::NetworkOptions& options) {
  const Result<Json> config = network::cni::load_config(options.cni_conf_dir);
  if (!config) return found(Verdict::kError, "--pod-network=cni: {}", config.error().message);
  return found(Verdict::kOk, "pods join the CNI network {}", (*config)["name"].text());
}

}  // namespace

Findings check_pod_network(const RunOptions& options) {
  const executor::NetworkOptions& network = options.executor.network;
  Findings findings = ask_minions(options);
  if (contract::is_flat(network.name)) findings.push_back(check_rules(network));
  if (network.name == contract::kCniNetwork) findings.push_back(check_cni(network));
  if (!findings.empty()) return findings;
  return {found(Verdict::kSkipped, "Docker keeps the network {}", network.name)};
}

}  // namespace minion::doctor
