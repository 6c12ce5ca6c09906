#include "common/mesos/executor_api.h"

#include <array>
#include <cmath>
#include <cstdlib>

#include "common/base/encoding.h"
#include "common/base/strings.h"
#include "common/mesos/resources.h"

namespace minion::mesos {
namespace {

Json executor_call(const ExecutorEnvironment& self, std::string_view type) {
  return Json::object({{"type", type},
                       {"framework_id", encode_id(self.framework)},
                       {"executor_id", encode_id(self.executor)}});
}

std::string bytes_field(JsonView json) {
  return base64_decode(json.text()).value_or("");
}

Amounts resources_of(JsonView holder) {
  return decode_resources(holder["resources"]).total();
}

Json encode_executor_update(const ExecutorEnvironment& self, TaskStatus update) {
  update.source = "SOURCE_EXECUTOR";
  update.executor = self.executor;
  return Json::object({{"status", encode_task_status(update)}});
}

}  // namespace

Result<Duration> parse_mesos_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, Duration>, 8> kUnits = {{{"ns", 1ns},
                                                                            {"us", 1us},
                                                                            {"ms", 1ms},
                                                                            {"secs", 1s},
                                                                            {"mins", 1min},
                                                                            {"hrs", 1h},
                                                                            {"days", 24h},
                                                                            {"weeks", 168h}}};
  constexpr double kLongest = Duration(24h * 365 * 50).count();
  const std::string copy(text);
  char* rest = nullptr;
  const double count = std::strtod(copy.c_str(), &rest);
  for (const auto& [name, unit] : kUnits) {
    if (rest == copy.c_str() || name != rest || !(count >= 0)) continue;
    return Duration(
        static_cast<std::int64_t>(std::min(count * static_cast<double>(unit.count()), kLongest)));
  }
  return fail("\"{}\" is not a duration such as 5secs", printable(text));
}

Result<ExecutorEnvironment> read_executor_environment(
    const std::function<std::string(const std::string& name)>& variable) {
  for (const char* name : {"MESOS_AGENT_ENDPOINT", "MESOS_FRAMEWORK_ID", "MESOS_EXECUTOR_ID"}) {
    if (!variable(name).empty()) continue;
    return fail("{} is not set; to run without Mesos, unset MESOS_AGENT_ENDPOINT", name);
  }
  ExecutorEnvironment self{.agent_endpoint = variable("MESOS_AGENT_ENDPOINT"),
                           .framework = FrameworkId(variable("MESOS_FRAMEWORK_ID")),
                           .executor = ExecutorId(variable("MESOS_EXECUTOR_ID"))};
  Duration recovery_timeout = 15min;
  for (const auto& [name, value] :
       {std::pair("MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD", &self.shutdown_grace),
        std::pair("MESOS_RECOVERY_TIMEOUT", &recovery_timeout),
        std::pair("MESOS_SUBSCRIPTION_BACKOFF_MAX", &self.longest_retry_gap)}) {
    if (variable(name).empty()) continue;
    const auto parsed = parse_mesos_duration(variable(name));
    if (!parsed) return fail(parsed.error(), "{}", name);
    *value = *parsed;
  }
  if (variable("MESOS_CHECKPOINT") == "1") self.recovery_timeout = recovery_timeout;
  self.token = variable("MESOS_EXECUTOR_AUTHENTICATION_TOKEN");
  const std::string tls = variable("LIBPROCESS_SSL_ENABLED");
  self.tls = tls == "1" || tls == "true";
  self.ca_file = variable("LIBPROCESS_SSL_CA_FILE");
  self.certificate_file = variable("LIBPROCESS_SSL_CERT_FILE");
  self.key_file = variable("LIBPROCESS_SSL_KEY_FILE");
  return self;
}

to_executor::Event decode_executor_event(JsonView event) {
  const std::string_view type = event["type"].text();
  const JsonView body = event[to_lower(type)];
  if (type == "SUBSCRIBED") {
    const PortSet ports = decode_resources(body["agent_info"]["resources"]).total().ports;
    return to_executor::Subscribed{
        bytes_field(body["executor_info"]["data"]), ports.empty() ? "" : ports.str(),
        body["agent_info"]["hostname"].string(), resources_of(body["agent_info"]),
        resources_of(body["executor_info"])};
  }
  if (type == "LAUNCH") {
    const JsonView task = body["task"];
    return to_executor::Launch{{decode_id<TaskId>(task["task_id"]), task["name"].string(),
                                decode_id<AgentId>(task["agent_id"]), bytes_field(task["data"]),
                                resources_of(task)}};
  }
  if (type == "KILL") {
    const auto grace = body["kill_policy"]["grace_period"]["nanoseconds"].optional_integer();
    return to_executor::Kill{decode_id<TaskId>(body["task_id"]),
                             grace ? std::optional(Duration(*grace)) : std::nullopt};
  }
  if (type == "ACKNOWLEDGED") {
    return to_executor::Acknowledged{decode_id<TaskId>(body["task_id"]), bytes_field(body["uuid"])};
  }
  if (type == "MESSAGE") return to_executor::Message{bytes_field(body["data"])};
  if (type == "SHUTDOWN") return to_executor::Shutdown{};
  if (type == "ERROR") return to_executor::Error{body["message"].string()};
  return to_executor::Ignored{};
}

Json executor_subscribe_call(const ExecutorEnvironment& self,
                             const std::vector<LaunchedTask>& tasks,
                             const std::vector<TaskStatus>& updates) {
  // The agent reads only the id. The other two are fields that a TaskInfo must have.
  const auto encode_task = [](const LaunchedTask& task) {
    return Json::object({{"name", task.name},
                         {"task_id", encode_id(task.id)},
                         {"agent_id", encode_id(task.agent)}});
  };
  const auto encode_update = [&](const TaskStatus& update) {
    return encode_executor_update(self, update);
  };
  Json lists = Json::object();
  lists.set_unless_empty("unacknowledged_tasks", Json::array_of(tasks, encode_task))
      .set_unless_empty("unacknowledged_updates", Json::array_of(updates, encode_update));
  return executor_call(self, "SUBSCRIBE").set("subscribe", std::move(lists));
}

Json executor_update_call(const ExecutorEnvironment& self, const TaskStatus& update) {
  return executor_call(self, "UPDATE").set("update", encode_executor_update(self, update));
}

Json executor_message_call(const ExecutorEnvironment& self, std::string_view data) {
  return executor_call(self, "MESSAGE")
      .set("message", Json::object({{"data", base64_encode(data)}}));
}

}  // namespace minion::mesos
