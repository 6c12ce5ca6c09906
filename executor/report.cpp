#include "executor/report.h"

#include <map>

namespace minion::executor {
namespace {

using contract::ConnectionState;

contract::ConnectionReport connection_report(bool connected, const std::string& address,
                                             const std::string& problem) {
  if (!problem.empty()) return {ConnectionState::kUnavailable, address, problem};
  return {connected ? ConnectionState::kConnected : ConnectionState::kConnecting, address};
}

// What `kubectl get pods` would show in place of the phase.
std::string shown_reason(const PodWorker& worker) {
  const kube::PodStatus& status = worker.status();
  if (worker.desired().stop && !worker.progress().settled) return "Terminating";
  if (!status.reason.empty()) return status.reason;
  for (const kube::ContainerStatus& container : status.containers) {
    if (!container.ready && !container.state.reason.empty()) return container.state.reason;
  }
  return "";
}

contract::PodReport pod_report(const PodWorker& worker) {
  const DesiredPod& desired = worker.desired();
  const kube::PodStatus& status = worker.status();
  contract::PodReport report{.ns = desired.pod->meta.ns,
                             .name = desired.pod->meta.name,
                             .uid = desired.pod->meta.uid,
                             .phase = status.phase,
                             .reason = shown_reason(worker),
                             .is_static = desired.is_static,
                             .task = desired.task,
                             .ip = status.pod_ip};
  for (const kube::Container& spec : desired.pod->spec.containers) {
    const kube::ContainerStatus* container = status.find_container(spec.name);
    if (container != nullptr) report.restarts += container->restart_count;
    if (spec.role == kube::Container::Role::kInit) continue;
    ++report.containers;
    if (container != nullptr && container->ready) ++report.ready_containers;
  }
  for (const kube::ContainerPort& port : desired.ports) {
    report.ports.push_back({port.protocol, port.container_port, port.host_port});
  }
  return report;
}

std::vector<const PodWorker*> workers_by_name(const PodManager* pod_manager) {
  std::vector<const PodWorker*> workers;
  if (pod_manager == nullptr) return workers;
  std::multimap<std::string, const PodWorker*> sorted;
  for (const auto& [uid, worker] : pod_manager->workers()) {
    sorted.emplace(worker.desired().pod->meta.key(), &worker);
  }
  for (const auto& [key, worker] : sorted) workers.push_back(worker);
  return workers;
}

std::vector<std::string> list_problems(const ReportSources& sources,
                                       const std::vector<const PodWorker*>& workers) {
  std::vector<std::string> problems = sources.other_problems;
  problems.push_back(sources.runtime.problem());
  problems.push_back(sources.runtime.log_problem());
  if (sources.agent != nullptr) problems.push_back(sources.agent->problem());
  if (const ApiConnection* api = sources.api) {
    problems.insert(problems.end(), {api->problem(), api->reporter.problem(),
                                     api->mirrors.problem(), api->pod_writes.problem()});
  }
  for (std::string& problem : sources.static_source.problems())
    problems.push_back(std::move(problem));
  // A static pod is the operator's own, and may have no API server in which to say what it lacks.
  for (const PodWorker* worker : workers) {
    if (!worker->desired().is_static || worker->start_problem().empty()) continue;
    problems.push_back(fmt::format("static pod {} cannot start: {}",
                                   worker->desired().pod->meta.key(), worker->start_problem()));
  }
  std::erase(problems, "");
  return problems;
}

}  // namespace

contract::DaemonReport executor_report(const ReportSources& sources) {
  contract::ExecutorReport report{.node = sources.node_name,
                                  .mesos = {ConnectionState::kUnused},
                                  .api_server = {ConnectionState::kUnused},
                                  .runtime = sources.runtime.report()};
  if (const AgentConnection* agent = sources.agent) {
    report.mesos =
        connection_report(agent->subscribed(), agent->self().agent_endpoint, agent->problem());
  }
  if (const ApiConnection* api = sources.api) {
    report.api_server =
        connection_report(api->pods.synced(), api->client.config().server, api->problem());
    report.credentials = api->client.credentials();
  }
  const std::vector<const PodWorker*> workers = workers_by_name(sources.pod_manager);
  report.pods.reserve(workers.size());
  for (const PodWorker* worker : workers) report.pods.push_back(pod_report(*worker));
  const bool ready = report.runtime.connection.state != ConnectionState::kConnecting;
  return {ready, list_problems(sources, workers), std::move(report)};
}

}  // namespace minion::executor
