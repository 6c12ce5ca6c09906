// Whether the addresses of pods, Services and hosts collide.
#include "scheduler/doctor/ranges.h"

#include <algorithm>

namespace minion::scheduler::doctor {
namespace {

struct Range {
  Subnet subnet;
  std::string name;
  std::string remedy;
};

std::vector<Range> pod_ranges(const Settings& settings, const std::vector<Node>& nodes) {
  std::vector<Range> ranges;
  if (!contract::is_flat(settings.pod_network)) return ranges;
  for (const Node& node : nodes) {
    if (node.allocated_range || !node.pod_cidr) continue;
    ranges.push_back(
        {*node.pod_cidr,
         fmt::format("the podCIDR {} of the Node {}", *node.pod_cidr, node.meta.name),
         "give kube-controller-manager another --cluster-cidr, and drain and delete that Node"});
  }
  // The scheduler's own range is unused where the controller manager gives every Node one.
  if (nodes.empty() ||
      (settings.pod_network == contract::kOverlayNetwork && ranges.size() < nodes.size())) {
    ranges.push_back({settings.cluster_cidr,
                      fmt::format("the pods' range {}", settings.cluster_cidr),
                      "give the scheduler a --cluster-cidr that nothing else uses"});
  }
  return ranges;
}

void check_against_hosts(const Range& range, const std::vector<mesos::Agent>& agents,
                         const std::map<Ipv4, std::string>& control_hosts,
                         const std::vector<Subnet>& own_networks, Findings& findings) {
  const std::size_t before = findings.size();
  for (const mesos::Agent& agent : agents) {
    if (const auto ip = Ipv4::parse(agent.ip); !ip || !range.subnet.contains(*ip)) continue;
    add_for_agent(findings, agent.hostname,
                  problem(fmt::format("its address lies in {}", range.name), range.remedy));
  }
  for (const auto& [ip, what] : control_hosts) {
    if (!range.subnet.contains(ip)) continue;
    findings.push_back(
        problem(fmt::format("{} holds {}, the address of {}", range.name, ip, what), range.remedy));
  }
  if (findings.size() > before) return;
  for (const Subnet& network : own_networks) {
    if (!range.subnet.overlaps(network)) continue;
    findings.push_back(problem(
        fmt::format("{} overlaps this host's network {}", range.name, network), range.remedy));
  }
}

// A single address is no network. Proxies and minions put such addresses on a host.
std::vector<Subnet> own_networks() {
  std::vector<Subnet> networks;
  for (const netlink::LinkAddress& address : own_addresses()) {
    if (address.network.length < 32 && address.ip.is_ordinary())
      networks.push_back(address.network);
  }
  return networks;
}

}  // namespace

Findings find_collisions(Survey& survey, const std::vector<Subnet>& service_ranges,
                         const std::vector<Node>& nodes, const std::string& api_server_url) {
  const auto own = survey.own_addresses();
  if (!own) return skipped(own.error());
  Findings findings;
  const std::vector<Range> of_pods = pod_ranges(survey.options().settings, nodes);
  std::vector<Range> all = of_pods;
  for (const Subnet& services : service_ranges) {
    all.push_back({services, fmt::format("the Services' range {}", services),
                   "choose another with --service-cidr of init, or with --service-cluster-ip-range "
                   "of kube-apiserver"});
    for (const Range& pods : of_pods) {
      if (!pods.subnet.overlaps(services)) continue;
      findings.push_back(
          problem(fmt::format("{} overlaps {}", pods.name, all.back().name), pods.remedy));
    }
  }
  const auto control_hosts = look_up_control_hosts(survey.options(), *own, api_server_url);
  const std::vector<Subnet> networks = own_networks();
  for (const Range& range : all)
    check_against_hosts(range, *survey.agents(), control_hosts, networks, findings);
  return or_else_ok(findings, "the ranges of pods and Services hold no host, and do not overlap");
}

Findings check_ranges(Survey& survey) {
  const auto services = survey.service_ranges();
  if (!services) return skipped(services.error());
  if (!survey.nodes()) return skipped(survey.nodes().error());
  Findings findings;
  if (survey.options().settings.pod_network == contract::kRoutedNetwork) {
    for (const Node& node : *survey.nodes()) {
      if (node.pod_range()) continue;
      add_for_agent(
          findings, node.meta.name,
          problem("its Node has no podCIDR, which the routed network needs",
                  "start kube-controller-manager with --allocate-node-cidrs and a --cluster-cidr"));
    }
  }
  for (Finding& finding :
       find_collisions(survey, *services, *survey.nodes(), survey.api().config().server)) {
    if (findings.empty() || finding.verdict != Verdict::kOk) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace minion::scheduler::doctor
