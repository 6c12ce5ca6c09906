#include "scheduler/core/node_plan.h"

#include <algorithm>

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

constexpr std::string_view kOurTaints[] = {kUnfitTaint, kDeactivatedTaint, kExcludedTaint,
                                           kUnreachableTaint};

NodeSize size_of(const mesos::Amounts& amounts) {
  return {amounts.cpu, amounts.memory, amounts.disk};
}

StringMap labels_of(const State& state, const Site& site) {
  StringMap labels;
  const auto set = [&](std::string_view key, std::string_view value, bool even_if_empty = false) {
    const bool valid = is_label_text(key.substr(key.find('/') + 1)) && is_label_text(value);
    if (valid && (even_if_empty || !value.empty())) labels.emplace(key, value);
  };
  set("kubernetes.io/hostname", site.node_name);
  set("kubernetes.io/os", "linux");
  set("kubernetes.io/arch", kArchitecture);
  set("topology.kubernetes.io/region", site.agent.region);
  set("topology.kubernetes.io/zone", site.agent.zone);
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

// A merge patch that sets what is wanted, and removes those of the others that are ours.
Json patch_strings(const StringMap& present, const StringMap& wanted,
                   bool (*is_our_key)(std::string_view)) {
  Json patch = Json::object();
  for (const auto& [key, value] : wanted) {
    const std::string* found = find_in(present, key);
    if (found == nullptr || *found != value) patch.set(key, value);
  }
  for (const auto& [key, value] : present) {
    if (is_our_key(key) && !wanted.contains(key)) patch.set(key, Json());
  }
  return patch;
}

std::vector<Taint> planned_taints(const NodePlan& plan) {
  std::vector<Taint> taints = plan.present ? plan.present->taints : std::vector<Taint>();
  for (const std::string_view key : kOurTaints) {
    const auto has_key = [&](const Taint& taint) { return taint.key == key; };
    if (std::count(plan.taints.begin(), plan.taints.end(), key) == 0) {
      std::erase_if(taints, has_key);
    } else if (std::none_of(taints.begin(), taints.end(), has_key)) {
      taints.push_back({.key = std::string(key), .effect = std::string(kNoSchedule)});
    }
  }
  return taints;
}

Json encode_taint(const Taint& taint) {
  Json json = Json::object({{"key", taint.key}, {"effect", taint.effect}});
  return json.set_unless_empty("value", taint.value)
      .set_unless_empty("timeAdded", taint.time_added);
}

Json encode_node_size(const NodeSize& size) {
  return Json::object({{"cpu", size.cpu.str()},
                       {"memory", size.memory.str()},
                       {"ephemeral-storage", size.disk.str()},
                       {"pods", std::to_string(kPodsPerNode)}});
}

Json changed_status(const NodePlan& plan, WallTime now) {
  const Node present = plan.present ? *plan.present : Node();
  Json status = Json::object();
  if (present.capacity != plan.capacity || present.allocatable != plan.allocatable) {
    status.set("capacity", encode_node_size(plan.capacity))
        .set("allocatable", encode_node_size(plan.allocatable));
  }
  if ((plan.stand_in || !plan.present) && present.ip != plan.ip) {
    status.set("addresses",
               Json::array({Json::object({{"type", "InternalIP"}, {"address", plan.ip}}),
                            Json::object({{"type", "Hostname"}, {"address", plan.name}})}));
  }
  const auto set_ready = [&](const char* value, const char* reason, const char* message) {
    status.set("conditions",
               Json::array({Json::object({{"type", "Ready"},
                                          {"status", value},
                                          {"reason", reason},
                                          {"message", message},
                                          {"lastHeartbeatTime", format_time(now)},
                                          {"lastTransitionTime", format_time(now)}})}));
  };
  if ((plan.stand_in || !plan.present) && !present.ready) {
    set_ready("True", "MesosAgentReady",
              "the Mesos agent is connected; a minion starts with its first pod");
  }
  if (plan.unreachable && present.ready) {
    set_ready("False", contract::kUnreachableReason, contract::kUnreachableMessage);
  }
  return status;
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

Json encode_new_node(const NodePlan& plan, WallTime now) {
  return Json::object(
      {{"apiVersion", "v1"},
       {"kind", "Node"},
       {"metadata",
        Json::object(
            {{"name", plan.name}, {"labels", plan.labels}, {"annotations", plan.annotations}})},
       {"spec", Json::object({{"taints", Json::array_of(planned_taints(plan), encode_taint)},
                              {"unschedulable", plan.cordon.value_or(false)}})},
       {"status", changed_status(plan, now)}});
}

Json encode_node_merge_patch(const NodePlan& plan) {
  const Node& node = *plan.present;
  Json metadata = Json::object();
  metadata.set_unless_empty(
      "labels", patch_strings(node.meta.labels, plan.labels, [](std::string_view key) {
        return key.starts_with(kAttributeLabelPrefix) || key == kOutdatedLabel;
      }));
  metadata.set_unless_empty(
      "annotations",
      patch_strings(node.meta.annotations, plan.annotations, [](std::string_view key) {
        return key == contract::kExecutorIdAnnotation || key == kCordonAnnotation ||
               key == kRetireAnnotation;
      }));
  Json spec = Json::object();
  if (const std::vector<Taint> taints = planned_taints(plan); taints != node.taints) {
    spec.set("taints", Json::array_of(taints, encode_taint));
  }
  if (plan.cordon && *plan.cordon != node.cordoned) spec.set("unschedulable", *plan.cordon);
  if (metadata.size() == 0 && spec.size() == 0) return {};

  // The list of taints is replaced whole, so it must not be one that somebody has changed since.
  return Json::object({{"metadata", metadata.set("resourceVersion", node.meta.resource_version)}})
      .set_unless_empty("spec", spec);
}

Json encode_node_status_patch(const NodePlan& plan, WallTime now) {
  const Json status = changed_status(plan, now);
  return status.size() > 0 ? Json::object({{"status", status}}) : Json();
}

}  // namespace minion::scheduler
