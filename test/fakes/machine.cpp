#include "test/fakes/machine.h"

#include "executor/mesos/mesos_executor.h"
#include "test/fakes/network.h"
#include "test/fakes/runtime.h"

namespace minion::fakes {

Machine::Machine(const std::string& directory, ContainerEngine& engine, ApiServer& api,
                 AgentApi& agent)
    : servers{{ApiServer::kUrl, &api}, {fmt::format("http://{}", AgentApi::kEndpoint), &agent}},
      instance_{.id = "container",
                .root_dir = directory + "/sandbox",
                .runtime_dir = directory + "/run",
                .mesos_container_id = "container",
                .host_dir = directory + "/host",
                .inherited_dir = directory + "/host/pods"},
      engine_(engine) {
  options.node.root_dir = instance_.root_dir;
  options.node.runtime_dir = instance_.runtime_dir;
  options.node.kubeconfig = directory + "/kubeconfig";
  options.resolv_conf = "/dev/null";
  options.registry_config = directory + "/no-logins";
  options.runtime.logs = {directory + "/log/pods", directory + "/log/containers"};
  options.server.port = 0;
  const std::string kubeconfig = fmt::format(
      "clusters: [{{name: c, cluster: {{server: '{}'}}}}]\n"
      "users: [{{name: u, user: {{token: t}}}}]\n"
      "contexts: [{{name: x, context: {{cluster: c, user: u}}}}]\n",
      ApiServer::kUrl);
  invariant(make_directories(instance_.root_dir) && make_directories(instance_.disk_dir()) &&
                make_directories(instance_.memory_dir()) &&
                replace_file(options.node.kubeconfig, kubeconfig),
            "a fake machine can make its files");
}

executor::Dependencies Machine::dependencies(Loop& loop) const {
  return {
      .loop = loop,
      .instance = instance_,
      .machine = {.capacity = {Millicpu(4000), mebibytes(4096)}, .cgroup_version = "v2"},
      .gauges = gauges,
      .open_runtime = std::bind_front(open_runtime, std::ref(loop), std::ref(engine_)),
      .open_network =
          [] { return Result<std::unique_ptr<executor::PodNetwork>>(std::make_unique<Network>()); },
      .make_transport = connect_to(loop, servers),
      .handover = handover};
}

std::unique_ptr<Daemon> Machine::start_executor(Loop& loop, Daemon::OnExit on_exit) const {
  const mesos::ExecutorEnvironment self{.agent_endpoint = AgentApi::kEndpoint,
                                        .shutdown_grace = kShutdownGrace,
                                        .recovery_timeout = 15min};
  auto started = executor::start_under_mesos(dependencies(loop), options, self, instance_.root_dir,
                                             std::move(on_exit));
  invariant(started.has_value(), "an executor starts on a fake machine");
  return std::move(*started);
}

}  // namespace minion::fakes
