#include "minion/status/metrics.h"

#include <unistd.h>

#include <algorithm>
#include <span>

#include "common/base/background.h"
#include "minion/status/socket.h"

namespace minion::status {
namespace {

// What the supervisor and its children all have.
void add_process_metrics(Metrics& metrics, const StringMap& labels, pid_t pid, bool up,
                         std::optional<std::chrono::seconds> uptime) {
  metrics.add("minion_process_up", "Whether the process runs and reports.", up ? 1 : 0, labels);
  if (uptime) {
    metrics.add("minion_process_uptime_seconds", "For how long the process has run.",
                static_cast<double>(uptime->count()), labels);
  }
  if (pid > 0) metrics.add_process("minion_process_", pid, labels);
}

void add_child_metrics(Metrics& metrics, const Process& child) {
  const StringMap labels = {{"process", std::string(to_string(child.role))}};
  add_process_metrics(metrics, labels, child.pid, child.state == supervisor::State::kRunning,
                      child.uptime);
  metrics.add("minion_process_restarts_total", "Restarts of a child by the supervisor.",
              child.restarts, labels);
  metrics.add("minion_log_dropped_bytes_total", "Output that a full disk has cost.",
              static_cast<double>(child.log_dropped.count), labels);
}

void add_pod_metrics(Metrics& metrics, std::span<const contract::PodReport> pods) {
  using kube::Phase;
  for (const Phase phase : {Phase::kFailed, Phase::kPending, Phase::kRunning, Phase::kSucceeded}) {
    metrics.add("minion_executor_pods", "The node's pods.",
                static_cast<double>(std::ranges::count(pods, phase, &contract::PodReport::phase)),
                {{"phase", std::string(to_string(phase))}});
  }
  double restarts = 0;
  for (const contract::PodReport& pod : pods) restarts += pod.restarts;
  metrics.add("minion_executor_container_restarts", "Restarts within the pods that are here now.",
              restarts);
}

void add_cgroup_metrics(Metrics& metrics, const contract::CgroupReport& cgroup) {
  if (cgroup.memory) {
    metrics.add("minion_executor_cgroup_memory_bytes", "Memory of the cgroup with the pods.",
                static_cast<double>(cgroup.memory->count));
  }
  if (cgroup.memory_limit) {
    metrics.add("minion_executor_cgroup_memory_limit_bytes", "The limit of that cgroup.",
                static_cast<double>(cgroup.memory_limit->count));
  }
  if (cgroup.cpu_time) {
    metrics.add("minion_executor_cgroup_cpu_seconds_total", "CPU time of that cgroup.",
                cgroup.cpu_time->count());
  }
}

void add_revision_metrics(Metrics& metrics, const contract::ExecutorReport& executor) {
  metrics.add("minion_revision_info", "Always 1.", 1, {{"revision", executor.revision}});
  if (const auto& upgrade = executor.upgrade) {
    metrics.add(
        "minion_upgrade_info", "1 while an upgrade is under way, or if the last one failed.", 1,
        {{"revision", upgrade->revision}, {"stage", std::string(to_string(upgrade->stage))}});
  }
}

void add_executor_metrics(Metrics& metrics, const contract::ExecutorReport& executor) {
  for (const auto& [key, title, connection] : connections_of(executor)) {
    if (connection.state == contract::ConnectionState::kUnused) continue;
    metrics.add("minion_executor_connected", "Whether the executor reaches the peer.",
                connection.state == contract::ConnectionState::kConnected ? 1 : 0,
                {{"peer", std::string(key)}});
  }
  add_pod_metrics(metrics, executor.pods);
  add_cgroup_metrics(metrics, executor.runtime.cgroup);
  if (!executor.revision.empty()) add_revision_metrics(metrics, executor);
  http::add_to(metrics, "minion_", executor.credentials, {{"process", "executor"}},
               WallClock::now());
  if (executor.certificate_expiry) {
    metrics.add("minion_executor_certificate_expiry_timestamp_seconds",
                "When the certificate from the scheduler expires.",
                static_cast<double>(WallClock::to_time_t(*executor.certificate_expiry)));
  }
}

void add_proxy_metrics(Metrics& metrics, const contract::ProxyReport& proxy) {
  metrics.add("minion_proxy_serving", "Whether this proxy serves the host's Services.",
              proxy.state == contract::ProxyState::kServing ? 1 : 0, {{"mode", proxy.mode}});
  metrics.add("minion_proxy_services", "Services that it knows.",
              static_cast<double>(proxy.service_count));
  metrics.add("minion_proxy_route_changes_total", "Changes to an address's backends.",
              static_cast<double>(proxy.route_changes));
  http::add_to(metrics, "minion_", proxy.credentials, {{"process", "proxy"}}, WallClock::now());
}

}  // namespace

void add_metrics(Metrics& metrics, const Instance& instance) {
  metrics.add("minion_problems", "The problems that minion status lists.",
              static_cast<double>(instance.problems.size()));
  if (instance.state == InstanceState::kUnreachable) return;
  metrics.add("minion_build_info", "Always 1.", 1, {{"version", instance.version}});
  add_process_metrics(metrics, {{"process", "supervisor"}}, instance.pid,
                      instance.state == InstanceState::kRunning, instance.uptime);
  for (const Process& child : instance.processes) add_child_metrics(metrics, child);
  if (instance.executor) {
    add_executor_metrics(metrics, *instance.executor);
  } else {
    add_pod_metrics(metrics, {});
  }
  if (instance.proxy) add_proxy_metrics(metrics, *instance.proxy);
}

Task<Result<std::string>> metrics_of_parent(Loop& loop, std::string runtime_dir) {
  const auto text = std::make_shared<std::string>();
  auto asking = in_background(loop, [text, runtime_dir]() -> Result<> {
    const auto instances = ask_instances(runtime_dir, 2s);
    if (!instances) return fail(instances.error());
    for (const Json& answer : *instances) {
      const Instance instance = decode_instance(answer);
      if (std::ranges::count(instance.processes, getpid(), &Process::pid) == 0) continue;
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
