#include "minion/status/screen.h"

#include <algorithm>
#include <vector>

#include "common/base/strings.h"
#include "common/base/table.h"

namespace minion::status {
namespace {

template <class Item, class Show>
auto show_each(const std::vector<Item>& items, Show show) {
  std::vector<decltype(show(items.front()))> shown;
  shown.reserve(items.size());
  for (const Item& item : items) shown.push_back(show(item));
  return shown;
}

std::string heading(const Instance& instance) {
  if (instance.state == InstanceState::kUnreachable) {
    return fmt::format("Minion{}: unreachable\n",
                       instance.pid > 0 ? fmt::format(", pid {}", instance.pid) : "");
  }
  const std::string node = instance.executor ? printable(instance.executor->node) : "";
  return fmt::format("Minion {}{}, {} Mesos, pid {}, up {}: {}\nRoot directory: {}\n",
                     printable(instance.version), node.empty() ? "" : " on " + node,
                     instance.under_mesos ? "under" : "without", instance.pid, age(instance.uptime),
                     instance.healthy() ? "healthy" : "UNHEALTHY",
                     printable(instance.root_dir, 4096));
}

std::string revision_lines(const contract::ExecutorReport& executor) {
  if (executor.revision.empty()) return "";
  std::string text = fmt::format("Revision: {}\n", printable(executor.revision));
  if (const auto& upgrade = executor.upgrade) {
    text += fmt::format("Upgrade to {}: {}\n", upgrade->revision, upgrade->str());
  }
  return text;
}

Row process_row(const Process& process) {
  const auto& exit = process.last_exit;
  return {std::string(to_string(process.role)),
          std::string(to_string(process.state)),
          process.pid > 0 ? std::to_string(process.pid) : "",
          process.uptime ? age(*process.uptime) : "",
          std::to_string(process.restarts),
          exit ? fmt::format("{} at {}", exit->reason, format_time(exit->time)) : ""};
}

Row connection_row(const contract::NamedConnection& connection) {
  return {std::string(connection.title), std::string(to_string(connection.report.state)),
          connection.report.address};
}

std::string in_mebibytes(Bytes bytes) {
  return fmt::format("{}Mi", bytes.mebibytes_rounded_up());
}

std::string cgroup_table(const contract::CgroupReport& cgroup) {
  if (cgroup.path.empty()) return "";
  const Bytes memory_limit = cgroup.memory_limit.value_or(Bytes());
  const Millicpu cpu_limit = cgroup.cpu_limit.value_or(Millicpu());
  std::string memory = cgroup.memory ? in_mebibytes(*cgroup.memory) : "?";
  memory += memory_limit.count > 0 ? " of " + in_mebibytes(memory_limit) : ", no limit";
  const std::string cpu =
      fmt::format("{:.1f}s used, {}", cgroup.cpu_time.value_or(0s).count(),
                  cpu_limit.count > 0 ? "limit " + cpu_limit.str() : "no limit");
  return table(
      {"CGROUP", "VERSION", "DRIVER", "PODS INSIDE", "MEMORY", "CPU"},
      {{cgroup.path, cgroup.version, cgroup.driver, cgroup.contained ? "yes" : "no", memory, cpu}});
}

std::string network_table(const contract::NetworkReport& network) {
  if (network.range.empty()) return "";
  return table({"NETWORK", "RANGE", "MTU", "PEERS", "DIRECT"},
               {{network.mode, network.range, std::to_string(network.mtu),
                 std::to_string(network.peers), std::to_string(network.direct_peers)}});
}

std::string port_text(const contract::PortReport& port) {
  return fmt::format("{}{}/{}", port.host_port > 0 ? fmt::format("{}->", port.host_port) : "",
                     port.container_port, port.protocol);
}

Row pod_row(const contract::PodReport& pod) {
  return {fmt::format("{}/{}", pod.ns, pod.name),
          std::string(to_string(pod.phase)) + (pod.reason.empty() ? "" : " (" + pod.reason + ")"),
          fmt::format("{}/{}", pod.ready_containers, pod.containers),
          std::to_string(pod.restarts),
          pod.ip,
          join(show_each(pod.ports, port_text), ","),
          pod.is_static ? "(static)" : pod.task.str()};
}

std::string pod_table(const contract::ExecutorReport& executor) {
  if (!executor.pods.empty()) {
    return table({"POD", "PHASE", "READY", "RESTARTS", "IP", "PORTS", "TASK"},
                 show_each(executor.pods, pod_row));
  }
  const bool known = executor.runtime.connection.state == contract::ConnectionState::kConnected;
  return known ? "\nNo pods.\n" : "\nPods cannot be listed without Docker.\n";
}

// Pods that keep within their requests are left to --json.
std::string usage_table(const contract::ExecutorReport& executor) {
  std::vector<Row> rows;
  for (const contract::OwnerUsage& usage : executor.usage) {
    const auto pod = std::ranges::find(executor.pods, usage.owner, &contract::PodReport::uid);
    const bool is_pod = pod != executor.pods.end();
    if (is_pod && usage.held == usage.request && usage.memory_use <= usage.held.memory) continue;
    rows.push_back({is_pod ? fmt::format("{}/{}", pod->ns, pod->name) : "(minion)",
                    usage.request.cpu.str(), usage.held.cpu.str(),
                    in_mebibytes(usage.request.memory), in_mebibytes(usage.memory_use),
                    in_mebibytes(usage.held.memory)});
  }
  return table(
      {"MESOS HOLDS FOR", "CPU REQUEST", "CPU HELD", "MEMORY REQUEST", "MEMORY USE", "MEMORY HELD"},
      rows);
}

// Empty while the executor runs and its report is recent.
std::string stale_report_note(const std::vector<Process>& processes) {
  const auto executor = std::ranges::find(processes, supervisor::Role::kExecutor, &Process::role);
  if (executor == processes.end() || !executor->report_age) return "";
  if (executor->state == supervisor::State::kRunning && *executor->report_age < 5s) return "";
  return fmt::format("Connections, cgroup and pods are as the executor saw them {} ago.\n",
                     age(*executor->report_age));
}

Row service_row(const contract::ServiceReport& service) {
  constexpr std::size_t kMostBackends = 4;
  Row backends = service.backends;
  backends.resize(std::min(backends.size(), kMostBackends));
  const std::int64_t left_out = service.backend_count - std::ssize(backends);
  if (left_out > 0) backends.push_back(fmt::format("and {} more", left_out));
  return {fmt::format("{}/{}", service.ns, service.name),
          fmt::format("{}/{}", service.address, service.protocol),
          backends.empty() ? "none" : join(backends, " ")};
}

std::string proxy_tables(const contract::ProxyReport& proxy) {
  constexpr std::size_t kMostRows = 20;
  std::vector<Row> rows = show_each(proxy.services, service_row);
  const std::size_t left_out = rows.size() - std::min(rows.size(), kMostRows);
  rows.resize(rows.size() - left_out);
  const Row summary = {std::string(to_string(proxy.state)), proxy.mode,
                       std::to_string(proxy.service_count)};
  return table({"PROXY", "MODE", "SERVICES"}, {summary}) +
         table({"SERVICE", "ADDRESS", "BACKENDS"}, rows) +
         (left_out > 0 ? fmt::format("--json lists {} more.\n", left_out) : "");
}

}  // namespace

std::string render(const Instance& instance) {
  std::string text = heading(instance);
  if (instance.executor) text += revision_lines(*instance.executor);
  text += table({"PROCESS", "STATE", "PID", "UP", "RESTARTS", "LAST EXIT"},
                show_each(instance.processes, process_row));
  if (const auto& executor = instance.executor) {
    text += table({"CONNECTION", "STATE", "ADDRESS"},
                  show_each(connections_of(*executor), connection_row));
    text += cgroup_table(executor->runtime.cgroup);
    text += network_table(executor->network);
    text += pod_table(*executor);
    text += usage_table(*executor);
    text += stale_report_note(instance.processes);
  }
  if (instance.proxy) text += proxy_tables(*instance.proxy);
  // Problems come last, where they stay in sight however many pods there are.
  if (!instance.healthy()) text += "\nProblems:\n";
  for (const std::string& problem : instance.problems) {
    text += fmt::format("  - {}\n", printable(problem, 4096));
  }
  return text;
}

}  // namespace minion::status
