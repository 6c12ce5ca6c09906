#include "scheduler/core/nodes/node_plan.h"

#include "common/kube/claims.h"
#include "common/kube/names.h"
#include "scheduler/core/agents/upgrade_minions.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// The agents run the minion that was built with this program, so they have its architecture.
#if defined(__x86_64__)
constexpr std::string_view kArchitecture = "amd64";
#elif defined(__aarch64__)
constexpr std::string_view kArchitecture = "arm64";
#else
constexpr std::string_view kArchitecture;
#endif

// An agent that hears nothing from its master registers again after 75 s. This is longer.
constexpr Duration kTimeForAgentsToReturn = 2min;

NodeSize size_of(const mesos::Amounts& amounts) {
  return {amounts.cpu, amounts.memory, amounts.disk};
}

StringMap labels_of(const Settings& settings, const TrackedAgent& agent) {
  StringMap labels = node_labels_of(agent.info());
  if (agent.is_outdated(settings)) labels.emplace(kOutdatedLabel, "true");
  return labels;
}

void plan_cordon(const Settings& settings, const TrackedAgent& agent, NodePlan& plan) {
  const bool cordoned = plan.present && plan.present->cordoned;
  const bool by_us = plan.present && plan.present->meta.annotations.contains(kCordonAnnotation);
  const std::string_view cause = agent.info().draining               ? "drain"
                                 : agent.is_in_maintenance()         ? "maintenance"
                                 : agent.is_being_replaced(settings) ? kCordonForUpgrade
                                                                     : "";
  if (cause.empty()) {
    if (by_us) plan.cordon = false;
  } else if (by_us || !cordoned) {
    plan.cordon = true;
    plan.annotations.emplace(kCordonAnnotation, cause);
  }
}

void plan_minion_annotations(const Settings& settings, const TrackedAgent& agent, NodePlan& plan) {
  const std::string& executor = agent.executor()->id.str();
  plan.annotations.emplace(contract::kExecutorIdAnnotation, executor);
  plan.annotations.emplace(kRevisionAnnotation, agent.revision());
  plan.annotations.emplace(contract::kPodNetworkAnnotation, agent.network_mode().network);
  if (const auto upgrade = describe_upgrade(settings, agent)) {
    plan.annotations.emplace(kUpgradeAnnotation, encode_node_upgrade(*upgrade).dump());
  }
  if (agent.minion() && !agent.minion()->version.empty()) {
    plan.annotations.emplace(kMinionVersionAnnotation, agent.minion()->version);
  }
  // Until the minion has reported, the last scheduler's notes stand. They tell `roll` that an
  // upgrade may be under way, and they spare a new scheduler two writes to every Node.
  if (agent.minion() || !plan.present) return;
  for (const std::string_view key : {kMinionVersionAnnotation, kUpgradeAnnotation}) {
    if (const std::string* value = find_in(plan.present->meta.annotations, key))
      plan.annotations.emplace(key, *value);
  }
}

void keep_open_request(const TrackedAgent& agent, NodePlan& plan) {
  if (!plan.present || agent.request_closed) return;
  const StringMap& present = plan.present->meta.annotations;
  if (!present.contains(kRetireAnnotation)) return;
  for (const std::string_view key : {kRetireAnnotation, kRetireRenewedAnnotation}) {
    if (const std::string* value = find_in(present, key)) plan.annotations.emplace(key, *value);
  }
}

void plan_network(const TrackedAgent& agent, const RangeAllocator& ranges, NodePlan& plan) {
  if (const auto range = ranges.range_for(plan.name)) {
    plan.annotations.emplace(contract::kPodRangeAnnotation, range->str());
  }
  plan.clear_network_conditions = !agent.executor() || agent.node_shows_earlier_minion();
  const bool setup_failed =
      plan.present && !plan.clear_network_conditions && is_false(plan.present->network_condition) &&
      plan.present->network_condition->reason == contract::kNetworkSetupFailed;
  if (setup_failed || ranges.has_none_left_for(plan.name)) {
    plan.taints.emplace_back(kNoPodNetworkTaint);
  }
}

NodePlan plan_node(const Settings& settings, const TrackedAgent& agent, bool may_have_files,
                   const NodePointer& present) {
  static const Node none;
  const mesos::Amounts total = agent.info().resources.total();
  const mesos::Amounts ours = agent.info().resources.available_to(settings.framework_roles);
  NodePlan plan{.name = agent.node_name(),
                .present = present,
                .remove = !agent.is_admitted() && !agent.executor(),
                .labels = labels_of(settings, agent),
                .capacity = size_of(total),
                .allocatable = size_of(ours),
                .extended = plan_extended_status(present ? *present : none, total, ours),
                .ip = agent.info().ip,
                .keep_ready = !agent.executor()};
  plan.strands_volumes =
      plan.keep_ready && present && present->has_mounted_volumes &&
      (agent.info().deactivated || agent.info().draining || agent.is_in_maintenance());
  if (plan.strands_volumes) plan.keep_ready = false;
  plan.annotations.emplace(kSchedulerAnnotation, settings.scheduler_name);
  plan.annotations.emplace(contract::kAgentIdAnnotation, agent.id().str());
  plan.annotations.emplace(kube::kControllerAttachesAnnotation, "true");
  if (!plan.extended.managed.empty()) {
    plan.annotations.emplace(kManagedResourcesAnnotation, plan.extended.managed);
  }
  if (settings.issues_certificates) {
    const std::string recorded =
        agent.node() ? agent.node()->meta.annotation(kAgentIpAnnotation) : "";
    plan.annotations.emplace(kAgentIpAnnotation, recorded.empty() ? agent.info().ip : recorded);
  }
  if (agent.executor()) plan_minion_annotations(settings, agent, plan);
  if (may_have_files) plan.annotations.emplace(kFilesAnnotation, "true");
  if (agent.is_unfit()) plan.taints.emplace_back(kUnfitTaint);
  if (agent.info().deactivated) plan.taints.emplace_back(kDeactivatedTaint);
  if (!agent.is_admitted()) plan.taints.emplace_back(kExcludedTaint);
  keep_open_request(agent, plan);
  plan_cordon(settings, agent, plan);
  return plan;
}

// For a Node of whose agent too little is known. If that is unreachable, the plan adds the taint
// and clears Ready. All else stays as it is, except that files are recorded before they are
// forgotten.
NodePlan plan_in_doubt(const AgentTable& agents, const NodePointer& node, bool unreachable) {
  NodePlan plan{.name = node->meta.name,
                .present = node,
                .labels = node->meta.labels,
                .annotations = node->meta.annotations,
                .capacity = node->capacity,
                .allocatable = node->allocatable,
                .unreachable = unreachable};
  if (agents.has_unrecorded_files(plan.name)) plan.annotations.emplace(kFilesAnnotation, "true");
  for (const std::string_view key : kOurTaints) {
    if ((unreachable && key == kUnreachableTaint) || node->has_taint(key)) {
      plan.taints.emplace_back(key);
    }
  }
  return plan;
}

}  // namespace

StringMap node_labels_of(const mesos::Agent& agent) {
  StringMap labels;
  const auto set = [&](std::string_view key, std::string_view value, bool even_if_empty = false) {
    const bool valid = kube::is_qualified_name(key) && kube::is_label_value(value);
    if (valid && (even_if_empty || !value.empty())) labels.emplace(key, value);
  };
  set(kHostnameLabel, node_name_for(agent.hostname));
  set("kubernetes.io/os", "linux");
  set("kubernetes.io/arch", kArchitecture);
  set("topology.kubernetes.io/region", agent.region);
  set(kZoneLabel, agent.zone);
  for (const auto& [name, value] : agent.attributes) {
    set(std::string(kAttributeLabelPrefix) + name, value, true);
  }
  return labels;
}

std::vector<NodePlan> plan_nodes(const Context& context, const ClusterCache& cache,
                                 const AgentTable& agents, const RangeAllocator& ranges) {
  std::vector<NodePlan> plans;
  if (agents.is_stale() || ranges.is_stale()) return plans;
  for (const auto& [id, agent] : agents) {
    if (agent.node_name().empty()) continue;
    const NodePointer& node = cache.find_node(agent.node_name());
    // An agent that has just returned may or may not run a minion.
    const bool in_doubt = !agent.info().connected ||
                          (agent.node() && !agent.executor() && agent.is_executor_in_doubt());
    if (!in_doubt) {
      plans.push_back(plan_node(context.settings(), agent, agents.may_have_files(agent), node));
      plan_network(agent, ranges, plans.back());
    } else if (node && agents.has_unrecorded_files(agent.node_name())) {
      plans.push_back(plan_in_doubt(agents, node, false));
    }
  }
  for (const auto& [name, missing] : agents.missing_agents()) {
    const Duration absence = context.now() - missing.since;
    const bool unreachable = missing.was_listed || absence >= kTimeForAgentsToReturn;
    if (absence >= context.settings().lost_agent_timeout) {
      plans.push_back({.name = name, .present = cache.nodes().at(name), .remove = true});
    } else if (unreachable || agents.has_unrecorded_files(name)) {
      plans.push_back(plan_in_doubt(agents, cache.nodes().at(name), unreachable));
    }
  }
  return plans;
}

std::vector<NodePointer> find_idle_nodes(const ClusterCache& cache, const AgentTable& agents) {
  std::vector<NodePointer> idle;
  // In a large cluster the first poll of the master can take longer than a Lease lasts. Until it
  // has come, the Nodes' annotations tell which of them run no minion.
  if (!agents.is_synced() && agents.size() == 0) {
    for (const auto& [name, node] : cache.nodes()) {
      const bool has_minion = node->meta.annotations.contains(contract::kExecutorIdAnnotation);
      if (cache.is_ours(*node) && node->ready && !has_minion) idle.push_back(node);
    }
  }
  for (const auto& [id, agent] : agents) {
    if (!agent.node() || !agent.info().connected || agent.executor()) continue;
    // While there is no master, agent.node() may be a Node that has since been deleted.
    const NodePointer& node = cache.find_node(agent.node_name());
    if (node && cache.is_ours(*node)) idle.push_back(node);
  }
  return idle;
}

}  // namespace minion::scheduler
