#include "common/mesos/operator_api.h"

#include <algorithm>

#include "common/http/url.h"

namespace minion::mesos {

Agent decode_agent_info(JsonView info) {
  const JsonView domain = info["domain"]["fault_domain"];
  Agent agent{.id = decode_id<AgentId>(info["id"]),
              .hostname = info["hostname"].string(),
              .port = static_cast<int>(info["port"].integer()),
              .region = domain["region"]["name"].string(),
              .zone = domain["zone"]["name"].string()};
  for (const JsonView attribute : info["attributes"].items()) {
    const JsonView number = attribute["scalar"]["value"];
    agent.attributes[attribute["name"].string()] =
        number ? fmt::format("{}", number.number()) : attribute["text"]["value"].string();
  }
  return agent;
}

Agent decode_registered_agent(JsonView json) {
  Agent agent = decode_agent_info(json["agent_info"]);
  const std::string pid = json["pid"].string();  // "slave(1)@10.0.0.5:5051"
  if (const auto address = http::parse_host_port(pid.substr(pid.find('@') + 1))) {
    agent.ip = address->host;
  }
  agent.version = json["version"].string();
  agent.deactivated = json["deactivated"].boolean();
  // An agent that an operator deactivated is not "active" either, though it still runs its tasks.
  agent.connected = json["active"].boolean() || agent.deactivated;
  agent.resources = decode_resources(json["total_resources"]);
  agent.allocated = decode_resources(json["allocated_resources"]);
  agent.draining = static_cast<bool>(json["drain_info"]);
  for (const JsonView capability : json["capabilities"].items()) {
    if (capability["type"].text() == "TASK_RESOURCE_LIMITS") agent.has_task_limits = true;
  }
  return agent;
}

Executor ExecutorDecoder::decode(JsonView info) {
  Json rest = info;
  rest.erase("framework_id").erase("resources");
  Executor executor{.id = decode_id<ExecutorId>(info["executor_id"]),
                    .resources = decode_resources(info["resources"])};
  std::erase_if(infos_, [](const auto& known) { return known.expired(); });
  for (const auto& known : infos_) {
    executor.info = known.lock();
    if (*executor.info == rest) return executor;
  }
  executor.info = std::make_shared<const Json>(std::move(rest));
  infos_.emplace_back(executor.info);
  return executor;
}

std::vector<MaintenanceWindow> decode_maintenance_windows(JsonView response) {
  std::vector<MaintenanceWindow> windows;
  for (const JsonView json : response["get_maintenance_schedule"]["schedule"]["windows"].items()) {
    const JsonView when = json["unavailability"];
    const WallTime start(
        Duration(std::max<std::int64_t>(when["start"]["nanoseconds"].integer(), 0)));
    std::optional<Duration> duration;
    if (when["duration"]) duration = Duration(when["duration"]["nanoseconds"].integer());
    for (const JsonView machine : json["machine_ids"].items()) {
      windows.push_back({machine["hostname"].string(), machine["ip"].string(), start, duration});
    }
  }
  return windows;
}

}  // namespace minion::mesos
