#include "executor/api/node_status.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "common/base/files.h"
#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion::executor {
namespace {

constexpr int kMostPods = 110;
constexpr int kLeaseSeconds = 40;

std::string first_line(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  return text.substr(0, text.find('\n'));
}

std::string os_pretty_name() {
  constexpr std::string_view kKey = "PRETTY_NAME=";
  for (std::string line : split(read_file("/etc/os-release").value_or(""), '\n')) {
    std::erase(line, '"');
    if (line.starts_with(kKey)) return line.substr(kKey.size());
  }
  return "Linux";
}

// Tools parse this as the version of Kubernetes that the node follows.
std::string kubelet_version() {
  return fmt::format("v1.34.0+minion.{}", version());
}

kube::Condition ready_condition(const NodeObject& node, const NodeFacts& facts, WallTime now) {
  const bool ready = facts.problem.empty();
  return {"Ready", ready, ready ? "KubeletReady" : "KubeletNotReady",
          ready ? "minion is posting ready status" : facts.problem,
          node.ready.holds == ready && !node.ready.type.empty() ? node.ready.since : now};
}

Json capacity_of(const Machine& machine) {
  return Json::object({{"cpu", machine.capacity.cpu.str()},
                       {"memory", machine.capacity.memory.str()},
                       {"pods", std::to_string(kMostPods)}});
}

}  // namespace

Machine survey_machine() {
  utsname names{};
  uname(&names);
  struct sysinfo memory {};
  sysinfo(&memory);
  const std::string hardware = names.machine;
  return {.capacity = {Millicpu(std::int64_t{get_nprocs()} * 1000),
                       Bytes(static_cast<std::int64_t>(memory.totalram * memory.mem_unit))},
          .kernel_version = names.release,
          .os_image = os_pretty_name(),
          .architecture = hardware == "x86_64"    ? "amd64"
                          : hardware == "aarch64" ? "arm64"
                                                  : hardware,
          .machine_id = first_line("/etc/machine-id"),
          .boot_id = first_line("/proc/sys/kernel/random/boot_id")};
}

NodeObject decode_node_object(JsonView node) {
  const JsonView info = node["status"]["nodeInfo"];
  const kube::PodStatus status = kube::decode_pod_status(node["status"]);
  const kube::Condition* ready = status.find_condition("Ready");
  return {kube::decode_meta(node), ready != nullptr ? *ready : kube::Condition(),
          info["bootID"].string(), info["kubeletVersion"].string(),
          info["containerRuntimeVersion"].string()};
}

bool shows_node(const NodeObject& node, const NodeFacts& facts) {
  return node.ready == ready_condition(node, facts, node.ready.since) &&
         node.boot_id == facts.machine.boot_id && node.kubelet_version == kubelet_version() &&
         node.runtime_version == facts.runtime_version;
}

Json node_registration(const NodeFacts& facts) {
  const Json labels = Json::object({{"kubernetes.io/hostname", facts.identity.name},
                                    {"kubernetes.io/os", "linux"},
                                    {"kubernetes.io/arch", facts.machine.architecture}});
  return Json::object(
      {{"metadata", Json::object({{"name", facts.identity.name}, {"labels", labels}})}});
}

Json node_status_patch(const NodeObject& node, const NodeFacts& facts, WallTime now) {
  const kube::Condition ready = ready_condition(node, facts, now);
  const Machine& machine = facts.machine;
  Json status = Json::object(
      {{"conditions",
        Json::array({Json::object({{"type", ready.type},
                                   {"status", ready.holds ? "True" : "False"},
                                   {"reason", ready.reason},
                                   {"message", ready.message},
                                   {"lastHeartbeatTime", format_time(now)},
                                   {"lastTransitionTime", format_time(ready.since)}})})},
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
  if (!facts.under_mesos) {
    status.set("capacity", capacity_of(machine)).set("allocatable", capacity_of(machine));
  }
  return Json::object({{"status", status}});
}

Json node_lease(const kube::Meta& node, WallTime now) {
  const Json owner = Json::object(
      {{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node.name}, {"uid", node.uid.str()}});
  return Json::object(
      {{"metadata", Json::object({{"name", node.name}, {"ownerReferences", Json::array({owner})}})},
       {"spec", Json::object({{"holderIdentity", node.name},
                              {"leaseDurationSeconds", kLeaseSeconds},
                              {"renewTime", format_time(now, 6)}})}});
}

}  // namespace minion::executor
