#include "minion/status/screen.h"

#include <algorithm>
#include <vector>

#include "common/base/strings.h"
#include "common/base/table.h"
#include "common/base/units.h"
#include "minion/status/instance.h"

namespace minion::status {
namespace {

std::string heading(JsonView instance) {
  if (instance["state"].text() == "unreachable") {
    return fmt::format("Minion{}: unreachable\n",
                       instance["pid"] ? ", pid " + cell(instance["pid"]) : "");
  }
  const std::string node = printable(instance["node"].text());
  return fmt::format("Minion {}{}, {} Mesos, pid {}, up {}: {}\nRoot directory: {}\n",
                     printable(instance["version"].text()), node.empty() ? "" : " on " + node,
                     instance["mode"].text() == "mesos" ? "under" : "without",
                     cell(instance["pid"]), age(instance["uptimeSeconds"]),
                     instance["healthy"].boolean() ? "healthy" : "UNHEALTHY",
                     printable(instance["rootDir"].text(), 4096));
}

Row process_row(JsonView process) {
  const JsonView exit = process["lastExit"];
  return {cell(process["name"]),
          cell(process["state"]),
          cell(process["pid"]),
          age(process["uptimeSeconds"]),
          cell(process["restarts"]),
          exit ? fmt::format("{} at {}", exit["reason"].text(), exit["time"].text()) : ""};
}

std::string connections(JsonView all) {
  std::vector<Row> rows;
  for (const auto& [key, peer] : all.members()) {
    rows.push_back({std::string(peer_name(key)), cell(peer["state"]), cell(peer["address"])});
  }
  return table({"CONNECTION", "STATE", "ADDRESS"}, rows);
}

std::string cgroup(JsonView group) {
  if (group["path"].text().empty()) return "";
  const auto in_mebibytes = [](JsonView bytes) {
    return fmt::format("{}Mi", Bytes(bytes.integer()).mebibytes_rounded_up());
  };
  const JsonView memory_limit = group["memoryLimitBytes"];
  const Millicpu cpu_limit(group["cpuLimitMillicpu"].integer());
  std::string memory = group["memoryBytes"] ? in_mebibytes(group["memoryBytes"]) : "?";
  memory += memory_limit.integer() > 0 ? " of " + in_mebibytes(memory_limit) : ", no limit";
  const std::string cpu =
      fmt::format("{:.1f}s used, {}", group["cpuSeconds"].number(),
                  cpu_limit.count > 0 ? "limit " + cpu_limit.str() : "no limit");
  return table({"CGROUP", "VERSION", "DRIVER", "PODS INSIDE", "MEMORY", "CPU"},
               {{cell(group["path"]), cell(group["version"]), cell(group["driver"]),
                 group["contained"].boolean() ? "yes" : "no", memory, cpu}});
}

std::string port_text(JsonView port) {
  const std::int64_t host = port["hostPort"].integer();
  return fmt::format("{}{}/{}", host > 0 ? fmt::format("{}->", host) : "",
                     port["containerPort"].integer(), port["protocol"].string("TCP"));
}

std::string qualified_name(JsonView object) {
  return fmt::format("{}/{}", object["namespace"].text(), object["name"].text());
}

Row pod_row(JsonView pod) {
  const std::string reason = pod["reason"].string();
  return {qualified_name(pod),
          cell(pod["phase"]) + (reason.empty() ? "" : " (" + reason + ")"),
          fmt::format("{}/{}", pod["ready"].integer(), pod["containers"].integer()),
          cell(pod["restarts"]),
          cell(pod["ip"]),
          join(pod["ports"].map(port_text), ","),
          pod["static"].boolean() ? "(static)" : cell(pod["task"])};
}

std::string pods(JsonView instance) {
  const auto processes = instance["processes"].items();
  if (processes.empty() || !processes.front()["reportAgeSeconds"]) return "";
  std::string text = table({"POD", "PHASE", "READY", "RESTARTS", "IP", "PORTS", "TASK"},
                           instance["pods"].map(pod_row));
  const bool known = instance["connections"]["docker"]["state"].text() == "connected";
  if (text.empty()) text = known ? "\nNo pods.\n" : "\nPods cannot be listed without Docker.\n";
  const JsonView executor = processes.front();
  if (executor["state"].text() == "running" && executor["reportAgeSeconds"].integer() < 5) {
    return text;
  }
  return text + fmt::format("Connections, cgroup and pods are as the executor saw them {} ago.\n",
                            age(executor["reportAgeSeconds"]));
}

Row service_row(JsonView service) {
  constexpr std::size_t kMostBackends = 4;
  Row backends = service["backends"].map(cell);
  backends.resize(std::min(backends.size(), kMostBackends));
  const std::int64_t left_out = service["backendCount"].integer() - std::ssize(backends);
  if (left_out > 0) backends.push_back(fmt::format("and {} more", left_out));
  return {qualified_name(service),
          fmt::format("{}/{}", service["address"].text(), service["protocol"].text()),
          backends.empty() ? "none" : join(backends, " ")};
}

std::string services(JsonView proxy) {
  constexpr std::size_t kMostRows = 20;
  if (!proxy) return "";
  std::vector<Row> rows = proxy["services"].map(service_row);
  const std::size_t left_out = rows.size() - std::min(rows.size(), kMostRows);
  rows.resize(rows.size() - left_out);
  return table({"PROXY", "MODE", "SERVICES"},
               {{cell(proxy["state"]), cell(proxy["mode"]), cell(proxy["serviceCount"])}}) +
         table({"SERVICE", "ADDRESS", "BACKENDS"}, rows) +
         (left_out > 0 ? fmt::format("--json lists {} more.\n", left_out) : "");
}

std::string problems(JsonView list) {
  std::string text = list.size() > 0 ? "\nProblems:\n" : "";
  for (const JsonView problem : list.items()) {
    text += fmt::format("  - {}\n", printable(problem.text(), 4096));
  }
  return text;
}

}  // namespace

std::string render(JsonView instance) {
  // Problems come last, where they stay in sight however many pods there are.
  return heading(instance) +
         table({"PROCESS", "STATE", "PID", "UP", "RESTARTS", "LAST EXIT"},
               instance["processes"].map(process_row)) +
         connections(instance["connections"]) + cgroup(instance["cgroup"]) + pods(instance) +
         services(instance["proxy"]) + problems(instance["problems"]);
}

}  // namespace minion::status
