#include "minion/status/instance.h"

#include <array>

#include "common/base/enums.h"

namespace minion::status {
namespace {

// A pid or a signal. It is never 0, which a careless script would hand to kill.
Json null_if_zero(int number) {
  return number > 0 ? Json(number) : Json();
}

Json encode_seconds(std::optional<std::chrono::seconds> time) {
  return time ? Json(time->count()) : Json();
}

std::optional<std::chrono::seconds> decode_seconds(JsonView json) {
  return json ? std::optional(std::chrono::seconds(json.integer())) : std::nullopt;
}

Json encode_exit(const std::optional<LastExit>& exit) {
  if (!exit) return {};
  return Json::object({{"code", exit->code},
                       {"signal", null_if_zero(exit->signal)},
                       {"reason", exit->reason},
                       {"message", exit->message},
                       {"time", format_time(exit->time)}});
}

std::optional<LastExit> decode_exit(JsonView json) {
  if (!json) return std::nullopt;
  return LastExit{.code = static_cast<int>(json["code"].integer()),
                  .signal = static_cast<int>(json["signal"].integer()),
                  .reason = json["reason"].string(),
                  .message = json["message"].string(),
                  .time = parse_time(json["time"].text()).value_or(WallTime())};
}

Json encode_process(const Process& process) {
  return Json::object({{"name", to_string(process.role)},
                       {"pid", null_if_zero(process.pid)},
                       {"state", to_string(process.state)},
                       {"restarts", process.restarts},
                       {"uptimeSeconds", encode_seconds(process.uptime)},
                       {"lastExit", encode_exit(process.last_exit)},
                       {"reportAgeSeconds", encode_seconds(process.report_age)},
                       {"log", process.log},
                       {"logBytesDropped", process.log_dropped.count}});
}

Result<Process> decode_process(JsonView json) {
  const auto role = parse_enum(json["name"].text(), supervisor::Role::kProxy);
  if (!role) return fail(role.error(), "a process's name");
  const auto state = parse_enum(json["state"].text(), supervisor::State::kStopped);
  if (!state) return fail(state.error(), "a process's state");
  return Process{.role = *role,
                 .pid = static_cast<pid_t>(json["pid"].integer()),
                 .state = *state,
                 .restarts = static_cast<int>(json["restarts"].integer()),
                 .uptime = decode_seconds(json["uptimeSeconds"]),
                 .last_exit = decode_exit(json["lastExit"]),
                 .report_age = decode_seconds(json["reportAgeSeconds"]),
                 .log = json["log"].string(),
                 .log_dropped = Bytes(json["logBytesDropped"].integer())};
}

Result<Instance> try_decode_instance(JsonView json) {
  const auto state = parse_enum(json["state"].text(), InstanceState::kUnreachable);
  if (!state) return fail(state.error(), "state");
  Instance instance{.pid = static_cast<pid_t>(json["pid"].integer()),
                    .state = *state,
                    .problems = json["problems"].strings(),
                    .version = json["version"].string(),
                    .under_mesos = json["mode"].text() == "mesos",
                    .root_dir = json["rootDir"].string(),
                    .uptime = std::chrono::seconds(json["uptimeSeconds"].integer())};
  for (const JsonView item : json["processes"].items()) {
    auto process = decode_process(item);
    if (!process) return fail(process.error());
    instance.processes.push_back(std::move(*process));
  }
  if (json["connections"]) {
    auto executor = contract::decode_executor_report(json);
    if (!executor) return fail(executor.error());
    instance.executor = std::move(*executor);
  }
  if (json["proxy"]) {
    auto proxy = contract::decode_proxy_report(json["proxy"]);
    if (!proxy) return fail(proxy.error());
    instance.proxy = std::move(*proxy);
  }
  return instance;
}

Instance unreachable_instance(pid_t pid, std::string_view reason) {
  return {.pid = pid,
          .state = InstanceState::kUnreachable,
          .problems = {fmt::format("cannot ask this minion: {}", reason)}};
}

}  // namespace

std::string_view to_string(InstanceState state) {
  constexpr std::array kNames = {"running", "stopping", "unreachable"};
  return kNames.at(static_cast<std::size_t>(state));
}

Json encode(const Instance& instance) {
  Json json = Json::object({{"formatVersion", kFormatVersion},
                            {"pid", null_if_zero(instance.pid)},
                            {"state", to_string(instance.state)},
                            {"healthy", instance.healthy()},
                            {"problems", instance.problems},
                            {"processes", Json::array_of(instance.processes, encode_process)},
                            {"pods", Json::array()}});
  if (instance.state == InstanceState::kUnreachable) return json;
  json.set("version", instance.version)
      .set("mode", instance.under_mesos ? "mesos" : "standalone")
      .set("rootDir", instance.root_dir)
      .set("uptimeSeconds", instance.uptime.count());
  if (instance.executor) {
    const Json executor = contract::encode(*instance.executor);
    for (const auto& [key, value] : executor.members()) json.set(key, value);
  }
  if (instance.proxy) json.set("proxy", contract::encode(*instance.proxy));
  return json;
}

Instance decode_instance(JsonView json) {
  auto instance = try_decode_instance(json);
  if (instance) return std::move(*instance);
  return unreachable_instance(
      static_cast<pid_t>(json["pid"].integer()),
      fmt::format("its answer cannot be understood ({}); ask with its own binary",
                  instance.error().message));
}

Json describe_unreachable(pid_t pid, std::string_view reason) {
  return encode(unreachable_instance(pid, reason));
}

}  // namespace minion::status
