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
  if (worker.assignment().stop && !worker.progress().settled) return "Terminating";
  if (!status.reason.empty()) return status.reason;
  for (const kube::ContainerStatus& container : status.containers) {
    if (!container.ready && !container.state.reason.empty()) return container.state.reason;
  }
  return "";
}

Json pod_report(const PodWorker& worker) {
  const Assignment& assignment = worker.assignment();
  const kube::PodStatus& status = worker.status();
  int containers = 0;
  int ready = 0;
  int restarts = 0;
  for (const kube::Container& spec : assignment.pod->spec.containers) {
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
  return Json::object({{"namespace", assignment.pod->meta.ns},
                       {"name", assignment.pod->meta.name},
                       {"uid", assignment.pod->meta.uid.str()},
                       {"phase", to_string(status.phase)},
                       {"reason", shown_reason(worker)},
                       {"ready", ready},
                       {"containers", containers},
                       {"restarts", restarts},
                       {"static", assignment.is_static},
                       {"task", assignment.task.str()},
                       {"ip", status.pod_ip},
                       {"ports", Json::array_of(assignment.ports, port_report)}});
}

std::vector<const PodWorker*> workers_by_name(const Roster* roster) {
  std::vector<const PodWorker*> workers;
  if (roster == nullptr) return workers;
  for (const auto& [uid, worker] : roster->workers()) workers.push_back(&worker);
  std::stable_sort(workers.begin(), workers.end(), [](const PodWorker* a, const PodWorker* b) {
    return a->assignment().pod->meta.key() < b->assignment().pod->meta.key();
  });
  return workers;
}

std::vector<std::string> list_problems(const ReportSources& sources) {
  std::vector<std::string> problems = sources.other_problems;
  problems.push_back(sources.runtime.problem());
  if (sources.agent != nullptr) problems.push_back(sources.agent->problem());
  if (const ApiLink* api = sources.api) {
    problems.insert(problems.end(), {api->problem(), api->reporter.problem(),
                                     api->mirrors.problem(), api->pod_writes.problem()});
  }
  for (std::string& problem : sources.statics.problems()) problems.push_back(std::move(problem));
  // A static pod is the operator's own, and may have no API server in which to say what it lacks.
  for (const PodWorker* worker : workers_by_name(sources.roster)) {
    if (!worker->assignment().is_static || worker->obstacle().empty()) continue;
    problems.push_back(fmt::format("static pod {} cannot start: {}",
                                   worker->assignment().pod->meta.key(), worker->obstacle()));
  }
  std::erase(problems, "");
  return problems;
}

}  // namespace

Json executor_report(const ReportSources& sources) {
  const Json unused = Json::object({{"state", "unused"}, {"address", ""}, {"problem", ""}});
  const Json runtime = sources.runtime.report();
  const AgentLink* agent = sources.agent;
  const ApiLink* api = sources.api;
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
       {"pods", Json::array_of(workers_by_name(sources.roster),
                               [](const PodWorker* worker) { return pod_report(*worker); })}});
}

}  // namespace minion::executor
