#include "executor/node/node_status.h"

#include <algorithm>

#include "common/base/process.h"
#include "common/contract/bounds.h"
#include "common/contract/names.h"
#include "common/contract/pod_network.h"
#include "common/kube/claims.h"
#include "executor/pods/admission.h"

namespace minion::executor {
namespace {

// Tools parse this as the version of Kubernetes that the node follows.
std::string kubelet_version() {
  return fmt::format("v1.34.0+minion.{}", version());
}

// Under Mesos the scheduler removes the pressure conditions once the minion has gone.
std::vector<kube::Condition> node_conditions(const NodeObject& node, const NodeFacts& facts,
                                             WallTime now) {
  std::vector<kube::Condition> conditions;
  const auto add = [&](std::string type, bool holds, std::string reason, std::string message) {
    WallTime since = now;
    for (const kube::Condition& was : node.conditions) {
      if (was.type == type && was.holds == holds) since = was.since;
    }
    conditions.push_back({std::move(type), holds, std::move(reason), std::move(message), since});
  };
  const auto [memory, disk, pids] = facts.pressure;
  add("MemoryPressure", memory,
      memory ? "KubeletHasInsufficientMemory" : "KubeletHasSufficientMemory",
      memory ? "minion has insufficient memory available"
             : "minion has sufficient memory available");
  add("DiskPressure", disk, disk ? "KubeletHasDiskPressure" : "KubeletHasNoDiskPressure",
      disk ? "minion has disk pressure" : "minion has no disk pressure");
  add("PIDPressure", pids, pids ? "KubeletHasInsufficientPID" : "KubeletHasSufficientPID",
      pids ? "minion has insufficient PID available" : "minion has sufficient PID available");
  for (const kube::Condition& each : facts.network_conditions) {
    add(each.type, each.holds, each.reason, each.message);
  }
  if (node.unreachable) {
    add("Ready", false, contract::kUnreachableReason, contract::kUnreachableMessage);
    return conditions;
  }
  const bool ready = facts.problem.empty();
  add("Ready", ready, ready ? "KubeletReady" : "KubeletNotReady",
      ready ? "minion is posting ready status" : facts.problem);
  return conditions;
}

// A kubelet that once had this name leaves these fields. Schedulers and admission would go on
// trusting its features, images and huge pages. Extended
// resources stay, since an administrator may have advertised them.
Json remove_kubelet_fields(JsonView status) {
  Json patch = Json::object();
  for (const char* field :
       {"config", "declaredFeatures", "features", "images", "runtimeHandlers"}) {
    if (status[field]) patch.set(field, Json());
  }
  if (status["nodeInfo"]["swap"]) patch.set("nodeInfo", Json().set("swap", Json()));
  for (const char* field : {"capacity", "allocatable"}) {
    Json resources;
    for (const auto& resource : status[field].members()) {
      if (resource.first.starts_with("hugepages-")) resources.set(resource.first, Json());
    }
    patch.set_unless_empty(field, std::move(resources));
  }
  return patch;
}

// Joins two patches that set different fields.
Json combine_patches(Json patch, JsonView other) {
  for (const auto& [key, value] : other.members()) {
    patch.set(key, patch[key] ? combine_patches(patch[key], value) : Json(value));
  }
  return patch;
}

Json capacity_of(const MachineInfo& machine) {
  return Json::object({{"cpu", machine.capacity.cpu.str()},
                       {"memory", machine.capacity.memory.str()},
                       {"ephemeral-storage", machine.disk.str()},
                       {"pods", std::to_string(kMostPodsOfANode)}});
}

}  // namespace

NodeObject decode_node_object(JsonView node) {
  const JsonView info = node["status"]["nodeInfo"];
  const std::vector<JsonView> taints = node["spec"]["taints"].items();
  const auto says_unreachable = [](JsonView taint) {
    return taint["key"].text() == contract::kUnreachableTaint;
  };
  const std::vector<std::string> in_use = node["status"]["volumesInUse"].strings();
  const std::vector<std::string> attached =
      node["status"]["volumesAttached"].map([](JsonView each) { return each["name"].string(); });
  return {kube::decode_meta(node),
          kube::decode_pod_status(node["status"]).conditions,
          info["bootID"].string(),
          info["kubeletVersion"].string(),
          info["containerRuntimeVersion"].string(),
          node["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"].integer(),
          remove_kubelet_fields(node["status"]),
          std::any_of(taints.begin(), taints.end(), says_unreachable),
          node["spec"]["unschedulable"].boolean(),
          {in_use.begin(), in_use.end()},
          {attached.begin(), attached.end()}};
}

bool shows_node(const NodeObject& node, const NodeFacts& facts) {
  const std::vector<kube::Condition> wanted = node_conditions(node, facts, WallTime());
  const auto is_shown = [&](const kube::Condition& condition) {
    return std::count(node.conditions.begin(), node.conditions.end(), condition) > 0;
  };
  return std::all_of(wanted.begin(), wanted.end(), is_shown) &&
         (facts.under_mesos
              ? node.meta.label(contract::kCgroupVersionLabel) == facts.machine.cgroup_version
              : node.meta.annotation(contract::kPodNetworkAnnotation) == facts.pod_network) &&
         node.kubelet_fields.size() == 0 && node.boot_id == facts.machine.boot_id &&
         node.kubelet_version == kubelet_version() &&
         node.runtime_version == facts.runtime_version && node.api_port == facts.api_port &&
         node.volumes_in_use == facts.volumes_in_use &&
         node.meta.annotations.contains(kube::kControllerAttachesAnnotation);
}

Json node_registration(const NodeFacts& facts) {
  const Json labels = Json::object({{"kubernetes.io/hostname", facts.identity.name},
                                    {"kubernetes.io/os", "linux"},
                                    {"kubernetes.io/arch", facts.machine.architecture}});
  const Json annotations = Json::object({{kube::kControllerAttachesAnnotation, "true"}});
  return Json::object({{"metadata", Json::object({{"name", facts.identity.name},
                                                  {"labels", labels},
                                                  {"annotations", annotations}})}});
}

Json node_status_patch(const NodeObject& node, const NodeFacts& facts, WallTime now) {
  const auto encode_condition = [&](const kube::Condition& condition) {
    return Json::object({{"type", condition.type},
                         {"status", condition.holds ? "True" : "False"},
                         {"reason", condition.reason},
                         {"message", condition.message},
                         {"lastHeartbeatTime", format_time(now)},
                         {"lastTransitionTime", format_time(condition.since)}});
  };
  const Json conditions = Json::array_of(node_conditions(node, facts, now), encode_condition);
  const MachineInfo& machine = facts.machine;
  Json status = Json::object(
      {{"conditions", conditions},
       {"addresses",
        Json::array({Json::object({{"type", "InternalIP"}, {"address", facts.identity.ip}}),
                     Json::object({{"type", "Hostname"}, {"address", facts.identity.name}})})},
       {"nodeInfo", Json::object({{"architecture", machine.architecture},
                                  {"bootID", machine.boot_id},
                                  {"containerRuntimeVersion", facts.runtime_version},
                                  {"kernelVersion", machine.kernel_version},
                                  {"kubeletVersion", kubelet_version()},
                                  {"machineID", machine.machine_id},
                                  {"operatingSystem", "linux"},
                                  {"osImage", machine.os_image}})}});
  status.set("daemonEndpoints", Json().set("kubeletEndpoint", Json().set("Port", facts.api_port)));
  if (!facts.under_mesos) {
    status.set("capacity", capacity_of(machine)).set("allocatable", capacity_of(machine));
  }
  const std::vector in_use(facts.volumes_in_use.begin(), facts.volumes_in_use.end());
  status.set("volumesInUse", in_use.empty() ? Json() : Json(in_use));
  Json metadata;
  Json annotations = Json::object({{kube::kControllerAttachesAnnotation, "true"}});
  if (facts.under_mesos) {
    metadata.set("labels", Json::object({{contract::kCgroupVersionLabel, machine.cgroup_version}}));
  } else {
    annotations.set(contract::kPodNetworkAnnotation, facts.pod_network);
  }
  return Json::object({{"status", combine_patches(std::move(status), node.kubelet_fields)},
                       {"metadata", metadata.set("annotations", annotations)}});
}

}  // namespace minion::executor
