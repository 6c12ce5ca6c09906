#include "scheduler/core/nodes/node_writes.h"

#include <algorithm>

#include "scheduler/model/find_in.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// A merge patch that sets the wanted entries, and removes any other that this scheduler manages.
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
  const Node none;
  const Node& present = plan.present ? *plan.present : none;
  Json status = Json::object();
  if (present.capacity != plan.capacity || present.allocatable != plan.allocatable) {
    status.set("capacity", encode_node_size(plan.capacity))
        .set("allocatable", encode_node_size(plan.allocatable));
  }
  for (const auto& [field, changes] : {std::pair("capacity", &plan.extended.capacity),
                                       std::pair("allocatable", &plan.extended.allocatable)}) {
    for (const auto& [name, count] : changes->members()) {
      status.set(field, Json(status[field]).set(name, count));
    }
  }
  if ((plan.keep_ready || !plan.present) && present.ip != plan.ip) {
    status.set("addresses",
               Json::array({Json::object({{"type", "InternalIP"}, {"address", plan.ip}}),
                            Json::object({{"type", "Hostname"}, {"address", plan.name}})}));
  }
  Json conditions = Json::array();
  const auto set_ready = [&](const char* value, const char* reason, const char* message) {
    conditions.push(Json::object({{"type", "Ready"},
                                  {"status", value},
                                  {"reason", reason},
                                  {"message", message},
                                  {"lastHeartbeatTime", format_time(now)},
                                  {"lastTransitionTime", format_time(now)}}));
  };
  if ((plan.keep_ready || !plan.present) && !present.ready) {
    set_ready("True", "MesosAgentReady",
              "the Mesos agent is connected; a minion starts with its first pod");
  }
  if (plan.unreachable && present.ready) {
    set_ready("False", contract::kUnreachableReason, contract::kUnreachableMessage);
  }
  if (plan.strands_volumes && present.ready) {
    set_ready("False", "VolumesNotReleased",
              "a minion has died with volumes mounted, and the agent takes no other minion that "
              "could release them");
  }
  // The kubelet or minion that reported these has gone. A stale pressure condition would keep pods
  // away, and without a pod no new minion would start to clear it.
  if (plan.keep_ready) {
    for (const std::string& field : present.reported_fields) status.set(field, Json());
    for (const std::string& type : present.pressures) {
      conditions.push(Json::object({{"type", type}, {"$patch", "delete"}}));
    }
  }
  for (const auto* condition : {&present.network_condition, &present.policy_condition}) {
    if (!plan.clear_network_conditions || !*condition) continue;
    conditions.push(Json::object({{"type", (*condition)->type}, {"$patch", "delete"}}));
  }
  status.set_unless_empty("conditions", std::move(conditions));
  return status;
}

}  // namespace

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
               key == kRetireAnnotation || key == kManagedResourcesAnnotation ||
               key == kFilesAnnotation || key == kRetireRenewedAnnotation ||
               key == kRevisionAnnotation || key == kMinionVersionAnnotation ||
               key == kUpgradeAnnotation || key == contract::kPodNetworkAnnotation ||
               key == contract::kPodRangeAnnotation;
      }));
  Json spec = Json::object();
  if (const std::vector<Taint> taints = planned_taints(plan); taints != node.taints) {
    spec.set("taints", Json::array_of(taints, encode_taint));
  }
  if (plan.cordon && *plan.cordon != node.cordoned) spec.set("unschedulable", *plan.cordon);
  if (metadata.size() == 0 && spec.size() == 0) return {};

  // The patch replaces the whole list of taints, so it must fail if the Node has changed since.
  return Json::object({{"metadata", metadata.set("resourceVersion", node.meta.resource_version)}})
      .set_unless_empty("spec", spec);
}

Json encode_node_status_patch(const NodePlan& plan, WallTime now) {
  const Json status = changed_status(plan, now);
  return status.size() > 0 ? Json::object({{"status", status}}) : Json();
}

std::optional<Urgency> urgency_of(const NodePlan& plan) {
  if (!plan.present || plan.remove) return Urgency::kExistence;
  const Json patch = encode_node_merge_patch(plan);
  const Json status = changed_status(plan, WallTime());
  // An agent takes no pods while its Node has a request.
  const bool ends_request = plan.present->meta.annotations.contains(kRetireAnnotation) &&
                            !plan.annotations.contains(kRetireAnnotation);
  // A minion starts no pod until it has a range.
  const bool connects =
      !plan.keep_ready && patch["metadata"]["annotations"][contract::kPodRangeAnnotation];
  if (patch["spec"] || status["conditions"] || ends_request || connects)
    return Urgency::kSchedulability;
  if (patch || status.size() > 0) return Urgency::kDescription;
  return std::nullopt;
}

}  // namespace minion::scheduler
