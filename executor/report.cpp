#include "executor/report.h"

#include <algorithm>

namespace minion::executor {
namespace {

Json connection_report(bool connected, const std::string& address, const std::string& problem) {
  const char* state = !problem.empty() ? "unavailable" : connected ? "connected" : "connecting";
  return Json::object({{"state", state}, {"address", address}, {"problem", problem}});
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

Json pod_report(const PodWorker& worker) {
  const DesiredPod& desired = worker.desired();
  const kube::PodStatus& status = worker.status();
  int containers = 0;
  int ready = 0;
  int restarts = 0;
  for (const kube::Container& spec : desired.pod->spec.containers) {
    const kube::ContainerStatus* container = status.find_container(spec.name);
    if (container != nullptr) restarts += container->restart_count;
    if (spec.role == kube::Container::Role::kInit) continue;
    ++containers;
    if (container != nullptr && container->ready) ++ready;
  }
  const auto port_report = [](const kube::ContainerPort& port) {
    return Json::object({{"protocol", port.protocol},
                         {"containerPort", port.container_port},
                         {"hostPort", port.host_port}});
  };
  return Json::object({{"namespace", desired.pod->meta.ns},
                       {"name", desired.pod->meta.name},
                       {"uid", desired.pod->meta.uid.str()},
                       {"phase", to_string(status.phase)},
                       {"reason", shown_reason(worker)},
                       {"ready", ready},
                       {"containers", containers},
                       {"restarts", restarts},
                       {"static", desired.is_static},
                       {"task", desired.task.str()},
                       {"ip", status.pod_ip},
                       {"ports", Json::array_of(desired.ports, port_report)}});
}

std::vector<const PodWorker*> workers_by_name(const PodManager* pod_manager) {
  std::vector<const PodWorker*> workers;
  if (pod_manager == nullptr) return workers;
  for (const auto& [uid, worker] : pod_manager->workers()) workers.push_back(&worker);
  std::stable_sort(workers.begin(), workers.end(), [](const PodWorker* a, const PodWorker* b) {
    return a->desired().pod->meta.key() < b->desired().pod->meta.key();
  });
  return workers;
}

std::vector<std::string> list_problems(const ReportSources& sources) {
  std::vector<std::string> problems = sources.other_problems;
  problems.push_back(sources.runtime.problem());
  if (sources.agent != nullptr) problems.push_back(sources.agent->problem());
  if (const ApiConnection* api = sources.api) {
    problems.insert(problems.end(), {api->problem(), api->reporter.problem(),
                                     api->mirrors.problem(), api->pod_writes.problem()});
  }
  for (std::string& problem : sources.static_source.problems())
    problems.push_back(std::move(problem));
  // A static pod is the operator's own, and may have no API server in which to say what it lacks.
  for (const PodWorker* worker : workers_by_name(sources.pod_manager)) {
    if (!worker->desired().is_static || worker->failed_start().empty()) continue;
    problems.push_back(fmt::format("static pod {} cannot start: {}",
                                   worker->desired().pod->meta.key(), worker->failed_start()));
  }
  std::erase(problems, "");
  return problems;
}

}  // namespace

Json executor_report(const ReportSources& sources) {
  const Json unused = Json::object({{"state", "unused"}, {"address", ""}, {"problem", ""}});
  const Json runtime = sources.runtime.report();
  const AgentConnection* agent = sources.agent;
  const ApiConnection* api = sources.api;
  const Json connections = Json::object(
      {{"mesos", agent == nullptr
                     ? unused
                     : connection_report(agent->subscribed(), agent->self().agent_endpoint,
                                         agent->problem())},
       {"apiServer",
        api == nullptr
            ? unused
            : connection_report(api->pods.synced(), api->client.config().server, api->problem())},
       {"docker", runtime["docker"]}});
  return Json::object(
      {{"problems", list_problems(sources)},
       {"node", sources.node_name},
       {"connections", connections},
       {"cgroup", runtime["cgroup"]},
       {"pods", Json::array_of(workers_by_name(sources.pod_manager),
                               [](const PodWorker* worker) { return pod_report(*worker); })}});
}

}  // namespace minion::executor
