#include "common/contract/task.h"

#include <algorithm>
#include <array>

#include "common/contract/names.h"

namespace minion::contract {
namespace {

// Fields may be added within a version, since readers skip those they do not know.
constexpr int kVersion = 1;

constexpr std::string_view kTaskPrefix = "pod.";
constexpr std::string_view kMinionTaskPrefix = "minion.";
constexpr std::array<std::string_view, 6> kEndings = {"pod-ended",  "no-pod",  "agent-unfit",
                                                      "port-taken", "refused", "left-nothing"};

Result<Json> parse_versioned(std::string_view data) {
  auto json = Json::parse(data);
  if (json && (*json)["version"].integer() != kVersion) {
    return fail("it has version {}, and this program reads {}", (*json)["version"].dump(),
                kVersion);
  }
  return json;
}

Json encode_defaults(const Defaults& defaults) {
  return Json::object({{"requests", encode_size(defaults.requests)},
                       {"capsCpu", defaults.limits.cpu.has_value()},
                       {"capsMemory", defaults.limits.memory.has_value()},
                       {"cappedByTasks", defaults.capped_by_tasks}});
}

// Without "defaults", the default limits apply to CPU and memory, and are the default requests too.
Defaults decode_defaults(JsonView placement) {
  const CpuAndMemory limits = decode_size(placement["defaultLimits"]);
  const JsonView json = placement["defaults"];
  Defaults defaults{.requests = json ? decode_size(json["requests"]) : limits,
                    .capped_by_tasks = json["cappedByTasks"].boolean()};
  if (json["capsCpu"].boolean(true)) defaults.limits.cpu = limits.cpu;
  if (json["capsMemory"].boolean(true)) defaults.limits.memory = limits.memory;
  return defaults;
}

}  // namespace

mesos::TaskId new_task_id(const kube::Uid& pod, Random& random) {
  return mesos::TaskId(fmt::format("{}{}.{}", kTaskPrefix, pod, random.hex(12)));
}

std::optional<kube::Uid> pod_of_task(const mesos::TaskId& task) {
  const std::string& id = task.str();
  const auto end = id.rfind('.');
  if (!id.starts_with(kTaskPrefix) || end <= kTaskPrefix.size()) return std::nullopt;
  return kube::Uid(id.substr(kTaskPrefix.size(), end - kTaskPrefix.size()));
}

mesos::TaskId new_minion_task_id(Random& random) {
  return mesos::TaskId(fmt::format("{}{}", kMinionTaskPrefix, random.hex(16)));
}

bool is_minion_task(const mesos::TaskId& task) {
  return task.str().starts_with(kMinionTaskPrefix);
}

std::string port_annotation(const kube::ContainerPort& port) {
  return fmt::format("{}port_{}_{}", kPrefix, port.protocol, port.container_port);
}

std::string encode_placement(const Placement& placement) {
  const auto encode_port = [](const kube::ContainerPort& port) {
    Json json = Json::object({{"protocol", port.protocol},
                              {"containerPort", port.container_port},
                              {"hostPort", port.host_port}});
    return json.set_unless_empty("name", port.name).set_unless_empty("hostIP", port.host_ip);
  };
  const Limits capped = placement.defaults.without_task_limits().limits;
  return Json::object(
             {{"version", kVersion},
              {"pod", Json::object({{"uid", placement.pod_uid.str()},
                                    {"namespace", placement.pod_namespace},
                                    {"name", placement.pod_name}})},
              {"node", Json::object({{"name", placement.node_name}, {"ip", placement.node_ip}})},
              {"offer", placement.offer.str()},
              {"ports", Json::array_of(placement.ports, encode_port)},
              {"defaultLimits", encode_size({*capped.cpu, *capped.memory})}})
      .set_unless_empty("defaults", encode_defaults(placement.defaults))
      .set_unless_empty("annotations", placement.annotations)
      .dump();
}

Result<Placement> decode_placement(std::string_view data) {
  const auto parsed = parse_versioned(data);
  if (!parsed) return fail(parsed.error(), "cannot read the task's data");
  const JsonView json = *parsed;
  const auto decode_port = [](JsonView port) {
    return kube::ContainerPort{port["name"].string(), port["protocol"].string(),
                               static_cast<int>(port["containerPort"].integer()),
                               static_cast<int>(port["hostPort"].integer()),
                               port["hostIP"].string()};
  };
  Placement placement{.pod_uid = kube::Uid(json["pod"]["uid"].string()),
                      .pod_namespace = json["pod"]["namespace"].string(),
                      .pod_name = json["pod"]["name"].string(),
                      .node_name = json["node"]["name"].string(),
                      .node_ip = json["node"]["ip"].string(),
                      .offer = mesos::OfferId(json["offer"].string()),
                      .ports = json["ports"].map(decode_port),
                      .defaults = decode_defaults(json),
                      .annotations = json["annotations"].string_map()};
  if (!json["pod"] || placement.node_name.empty()) {
    return fail("the task's data names no pod or no node");
  }
  return placement;
}

std::string encode_end_reason(TaskEndReason ending) {
  const std::string_view name = kEndings.at(static_cast<std::size_t>(ending));
  return Json::object({{"version", kVersion}, {"ending", name}}).dump();
}

std::optional<TaskEndReason> decode_end_reason(std::string_view data) {
  const Json json = parse_versioned(data).value_or(Json());
  const auto* found = std::find(kEndings.begin(), kEndings.end(), json["ending"].text());
  if (found == kEndings.end()) return std::nullopt;
  return static_cast<TaskEndReason>(found - kEndings.begin());
}

}  // namespace minion::contract
