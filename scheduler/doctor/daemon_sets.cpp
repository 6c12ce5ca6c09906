// Whether a DaemonSet would put a second proxy or a second pod network on the agents.
#include <algorithm>

#include "scheduler/core/nodes/node_plan.h"
#include "scheduler/doctor/checks.h"
#include "scheduler/model/pod.h"

namespace minion::scheduler::doctor {
namespace {

bool runs_kube_proxy(JsonView spec) {
  return std::ranges::any_of(spec["containers"].items(), [](JsonView container) {
    const std::string image = base_name(container["image"].text());
    const std::vector<std::string> command = container["command"].strings();
    return image.substr(0, image.find_first_of(":@")) == "kube-proxy" ||
           (!command.empty() && base_name(command.front()) == "kube-proxy");
  });
}

// Calico, Cilium, Flannel and the rest all install their configuration from the host's network.
bool installs_a_cni_plugin(JsonView spec) {
  return spec["hostNetwork"].boolean() &&
         std::ranges::any_of(spec["volumes"].items(), [](JsonView volume) {
           return volume["hostPath"]["path"].text().starts_with("/etc/cni");
         });
}

// Before the scheduler's first start there are no Nodes, so these are the ones that it would make.
std::vector<Node> nodes_of_agents(const std::vector<mesos::Agent>& agents,
                                  std::vector<Node> nodes) {
  std::set<std::string> names;
  for (const Node& node : nodes) names.insert(node.meta.name);
  for (const mesos::Agent& agent : agents) {
    const std::string name = node_name_for(agent.hostname);
    if (names.insert(name).second)
      nodes.push_back({.meta = {.name = name, .labels = node_labels_of(agent)}});
  }
  return nodes;
}

std::optional<Finding> conflict_of(JsonView daemon_set, const Settings& settings) {
  const kube::Meta meta = kube::decode_meta(daemon_set);
  const JsonView spec = daemon_set["spec"]["template"]["spec"];
  if (runs_kube_proxy(spec)) {
    return problem(
        fmt::format("the DaemonSet {} would run kube-proxy beside Minion's own proxy", meta.key()),
        fmt::format(
            "run `kubectl --namespace={} delete daemonset {}`, and a gateway on each host of "
            "the control plane; if other nodes need it, give it a nodeSelector for them instead",
            meta.ns, meta.name));
  }
  if (settings.pod_network == contract::kCniNetwork || !installs_a_cni_plugin(spec))
    return std::nullopt;
  return problem(
      fmt::format("the DaemonSet {} would set up a CNI network beside Minion's own", meta.key()),
      fmt::format(
          R"(run `kubectl --namespace={} patch daemonset {} --patch='{{"spec": {{"template": )"
          R"({{"spec": {{"nodeSelector": {{"node-role.kubernetes.io/control-plane": ""}}}}}}}}}}'`; )"
          "or give the scheduler --pod-network=cni",
          meta.ns, meta.name));
}

}  // namespace

Findings check_daemon_sets(Survey& survey) {
  const auto daemon_sets = survey.list("/apis/apps/v1/daemonsets");
  if (!daemon_sets) return skipped(daemon_sets.error());
  if (!survey.nodes()) return skipped(survey.nodes().error());
  if (!survey.agents()) return skipped(survey.agents().error());
  const std::vector<Node> nodes = nodes_of_agents(*survey.agents(), *survey.nodes());
  Findings findings;
  for (const Json& daemon_set : *daemon_sets) {
    const std::optional<Finding> conflict = conflict_of(daemon_set, survey.options().settings);
    if (!conflict) continue;
    const Pod pod = decode_pod(daemon_set["spec"]["template"]);
    for (const Node& node : nodes) {
      if (pod.matches_node_affinity(node)) add_for_agent(findings, node.meta.name, *conflict);
    }
  }
  return or_else_ok(findings, "none would run a second proxy or pod network on an agent");
}

}  // namespace minion::scheduler::doctor
