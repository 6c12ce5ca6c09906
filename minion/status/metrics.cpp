#include "minion/status/metrics.h"

#include <unistd.h>

#include "common/base/background.h"
#include "minion/status/socket.h"

namespace minion::status {
namespace {

void add_if_known(Metrics& metrics, const std::string& name, std::string_view help, JsonView value,
                  const StringMap& labels = {}) {
  if (value) metrics.add(name, help, value.number(), labels);
}

void add_process_metrics(Metrics& metrics, const std::string& name, JsonView process) {
  const StringMap labels = {{"process", name}};
  metrics.add("minion_process_up", "Whether the process runs and reports.",
              process["state"].text() == "running" ? 1 : 0, labels);
  add_if_known(metrics, "minion_process_uptime_seconds", "For how long the process has run.",
               process["uptimeSeconds"], labels);
  add_if_known(metrics, "minion_process_restarts_total", "Restarts of a child by the supervisor.",
               process["restarts"], labels);
  add_if_known(metrics, "minion_log_dropped_bytes_total", "Output that a full disk has cost.",
               process["logBytesDropped"], labels);
  if (const auto pid = process["pid"].optional_integer()) {
    metrics.add_process("minion_process_", static_cast<pid_t>(*pid), labels);
  }
}

void add_executor_metrics(Metrics& metrics, JsonView instance) {
  for (const auto& [peer, connection] : instance["connections"].members()) {
    const std::string_view state = connection["state"].text();
    if (state == "unused") continue;
    metrics.add("minion_executor_connected", "Whether the executor reaches the peer.",
                state == "connected" ? 1 : 0, {{"peer", std::string(peer)}});
  }
  std::map<std::string, int> phases = {
      {"Pending", 0}, {"Running", 0}, {"Succeeded", 0}, {"Failed", 0}};
  double restarts = 0;
  for (const JsonView pod : instance["pods"].items()) {
    ++phases[pod["phase"].string()];
    restarts += pod["restarts"].number();
  }
  for (const auto& [phase, count] : phases) {
    metrics.add("minion_executor_pods", "The node's pods.", count, {{"phase", phase}});
  }
  metrics.add("minion_executor_container_restarts", "Restarts within the pods that are here now.",
              restarts);
  const JsonView cgroup = instance["cgroup"];
  add_if_known(metrics, "minion_executor_cgroup_memory_bytes",
               "Memory of the cgroup with the pods.", cgroup["memoryBytes"]);
  add_if_known(metrics, "minion_executor_cgroup_memory_limit_bytes", "The limit of that cgroup.",
               cgroup["memoryLimitBytes"]);
  add_if_known(metrics, "minion_executor_cgroup_cpu_seconds_total", "CPU time of that cgroup.",
               cgroup["cpuSeconds"]);
  if (const auto expiry = parse_time(instance["certificateExpiry"].text())) {
    metrics.add("minion_executor_certificate_expiry_timestamp_seconds",
                "When the certificate from the scheduler expires.",
                static_cast<double>(WallClock::to_time_t(*expiry)));
  }
}

void add_proxy_metrics(Metrics& metrics, JsonView proxy) {
  if (!proxy) return;
  metrics.add("minion_proxy_serving", "Whether this proxy serves the host's Services.",
              proxy["state"].text() == "serving" ? 1 : 0, {{"mode", proxy["mode"].string()}});
  add_if_known(metrics, "minion_proxy_services", "Services that it knows.", proxy["serviceCount"]);
  add_if_known(metrics, "minion_proxy_route_changes_total", "Changes to an address's backends.",
               proxy["routeChanges"]);
}

}  // namespace

void add_metrics(Metrics& metrics, JsonView instance) {
  metrics.add("minion_problems", "The problems that minion status lists.",
              static_cast<double>(instance["problems"].size()));
  if (instance["state"].text() == "unreachable") return;
  metrics.add("minion_build_info", "Always 1.", 1, {{"version", instance["version"].string()}});
  add_process_metrics(metrics, "supervisor", instance);
  for (const JsonView child : instance["processes"].items()) {
    add_process_metrics(metrics, child["name"].string(), child);
  }
  add_executor_metrics(metrics, instance);
  add_proxy_metrics(metrics, instance["proxy"]);
}

Task<Result<std::string>> metrics_of_parent(Loop& loop, std::string runtime_dir) {
  const auto text = std::make_shared<std::string>();
  auto asking = in_background(loop, [text, runtime_dir]() -> Result<> {
    const auto instances = ask_instances(runtime_dir, 2s);
    if (!instances) return fail(instances.error());
    for (const Json& instance : *instances) {
      if (instance["pid"].integer() != getppid()) continue;
      Metrics metrics;
      add_metrics(metrics, instance);
      *text = metrics.text();
      return {};
    }
    return fail("this executor has no supervisor; start it with minion run");
  });
  const auto asked = co_await asking;
  if (!asked) co_return fail(asked.error());
  co_return *text;
}

}  // namespace minion::status
