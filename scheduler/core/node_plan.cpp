#include "scheduler/core/node_plan.h"

#include "scheduler/core/sites.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// The agents run the minion that was built with this program.
#if defined(__x86_64__)
constexpr std::string_view kArchitecture = "amd64";
#elif defined(__aarch64__)
constexpr std::string_view kArchitecture = "arm64";
#else
constexpr std::string_view kArchitecture;
#endif

// Longer than Mesos's 75 s, after which the agents of a silent master register again.
constexpr Duration kTimeForAgentsToReturn = 2min;

NodeSize size_of(const mesos::Amounts& amounts) {
  return {amounts.cpu, amounts.memory, amounts.disk};
}

StringMap labels_of(const State& state, const Site& site) {
  StringMap labels;
  const auto set = [&](std::string_view key, std::string_view value, bool even_if_empty = false) {
    const bool valid = is_label_text(key.substr(key.find('/') + 1)) && is_label_text(value);
    if (valid && (even_if_empty || !value.empty())) labels.emplace(key, value);
  };
  set(kHostnameLabel, site.node_name);
  set("kubernetes.io/os", "linux");
  set("kubernetes.io/arch", kArchitecture);
  set("topology.kubernetes.io/region", site.agent.region);
  set(kZoneLabel, site.agent.zone);
  for (const auto& [name, value] : site.agent.attributes) {
    set(std::string(kAttributeLabelPrefix) + name, value, true);
  }
  if (is_outdated(state, site)) set(kOutdatedLabel, "true");
  return labels;
}

void plan_cordon(const State& state, const Site& site, NodePlan& plan) {
  const bool cordoned = plan.present && plan.present->cordoned;
  const bool by_us = plan.present && plan.present->meta.annotations.contains(kCordonAnnotation);
  const std::string_view cause = site.agent.draining              ? "drain"
                                 : site.in_maintenance            ? "maintenance"
                                 : is_being_upgraded(state, site) ? "upgrade"
                                                                  : "";
  if (cause.empty()) {
    if (by_us) plan.cordon = false;
  } else if (by_us || !cordoned) {
    plan.cordon = true;
    plan.annotations.emplace(kCordonAnnotation, cause);
  }
}

NodePlan plan_node(const State& state, const Site& site) {
  const Settings& settings = state.settings;
  const NodePointer* present = find_in(state.nodes, site.node_name);
  NodePlan plan{.name = site.node_name,
                .present = present != nullptr ? *present : nullptr,
                .remove = !site.admitted && !site.executor,
                .labels = labels_of(state, site),
                .capacity = size_of(site.agent.resources.total()),
                .allocatable = size_of(site.agent.resources.available_to(settings.framework_roles)),
                .ip = site.agent.ip,
                .stand_in = !site.executor};
  plan.annotations.emplace(kSchedulerAnnotation, settings.scheduler_name);
  plan.annotations.emplace(contract::kAgentIdAnnotation, site.agent.id.str());
  if (settings.issues_certificates) {
    const std::string recorded = site.node ? site.node->meta.annotation(kAgentIpAnnotation) : "";
    plan.annotations.emplace(kAgentIpAnnotation, recorded.empty() ? site.agent.ip : recorded);
  }
  if (site.executor) {
    plan.annotations.emplace(contract::kExecutorIdAnnotation, site.executor->id.str());
  }
  if (!site.unfit.empty()) plan.taints.emplace_back(kUnfitTaint);
  if (site.agent.deactivated) plan.taints.emplace_back(kDeactivatedTaint);
  if (!site.admitted) plan.taints.emplace_back(kExcludedTaint);
  if (plan.present && plan.present->meta.annotations.contains(kRetireAnnotation) &&
      !site.request_met) {
    plan.annotations.emplace(kRetireAnnotation, plan.present->meta.annotation(kRetireAnnotation));
  }
  plan_cordon(state, site, plan);
  return plan;
}

// All else about it stays as it is.
NodePlan plan_unreachable(const NodePointer& node) {
  NodePlan plan{.name = node->meta.name,
                .present = node,
                .labels = node->meta.labels,
                .annotations = node->meta.annotations,
                .capacity = node->capacity,
                .allocatable = node->allocatable,
                .unreachable = true};
  for (const std::string_view key : kOurTaints) {
    if (key == kUnreachableTaint || node->has_taint(key)) plan.taints.emplace_back(key);
  }
  return plan;
}

}  // namespace

std::vector<NodePlan> plan_nodes(const State& state) {
  std::vector<NodePlan> plans;
  if (state.sites_stale) return plans;
  for (const auto& [id, site] : state.sites) {
    // Of an agent that is away the master knows too little, so its Node is left as it is.
    if (site.node_name.empty() || !site.agent.connected) continue;
    // So is that of one which has just returned, and may or may not run a minion.
    if (site.node && !site.executor && site.executor_in_doubt) continue;
    plans.push_back(plan_node(state, site));
  }
  for (const auto& [name, abandoned] : state.abandoned_nodes) {
    const Duration absence = state.now - abandoned.since;
    if (absence >= state.settings.lost_agent_timeout) {
      plans.push_back({.name = name, .present = state.nodes.at(name), .remove = true});
    } else if (abandoned.seen_to_go || absence >= kTimeForAgentsToReturn) {
      plans.push_back(plan_unreachable(state.nodes.at(name)));
    }
  }
  return plans;
}

std::vector<NodePointer> idle_nodes(const State& state) {
  std::vector<NodePointer> idle;
  // A large cluster's first survey can outlast the Leases, so until then the Nodes are believed.
  if (!state.surveyed && state.sites.empty()) {
    for (const auto& [name, node] : state.nodes) {
      const bool has_minion = node->meta.annotations.contains(contract::kExecutorIdAnnotation);
      if (is_ours(state, *node) && node->ready && !has_minion) idle.push_back(node);
    }
  }
  for (const auto& [id, site] : state.sites) {
    if (!site.node || !site.agent.connected || site.executor) continue;
    // While there is no master, a site keeps even a Node that has been deleted.
    const NodePointer* node = find_in(state.nodes, site.node_name);
    if (node != nullptr && is_ours(state, **node)) idle.push_back(*node);
  }
  return idle;
}

}  // namespace minion::scheduler
