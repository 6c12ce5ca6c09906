#include "executor/executor.h"

#include "common/base/descriptor_limit.h"
#include "common/base/process.h"
#include "common/http/client.h"
#include "executor/instance/lock.h"
#include "executor/instance/pod_directories.h"
#include "executor/mesos/mesos_executor.h"
#include "executor/network/host_network.h"
#include "executor/runtime/sweep.h"
#include "executor/standalone_executor.h"
#include "executor/volumes/csi/kubelet_dir.h"

namespace minion::executor {
namespace {

Result<Dependencies> real_dependencies(Loop& loop, const Options& options,
                                       OpenRuntime open_runtime) {
  auto handover = contract::take_handover();
  if (!handover) return fail(handover.error());
  auto instance = find_mesos_container_id().and_then([&](const std::string& container) {
    return identify_instance(options.node.root_dir, options.node.runtime_dir, container);
  });
  if (!instance) return fail(instance.error());
  if (!options.host_dir.starts_with('/')) return fail("--host-dir must be an absolute path");
  instance->host_dir = options.host_dir;
  if (instance->under_mesos()) {
    instance->inherited_dir =
        inherited_dir_of(options.host_dir, environment_variable("MESOS_DIRECTORY"));
  }
  auto lock = lock_instance(*instance);
  if (!lock) return fail(lock.error());

  Owner owner{*instance};
  if (instance->under_mesos()) {
    const HostFacts host =
        inspect_host(options.runtime, "", instance->root_dir, instance->mesos_container_id);
    owner.cgroup = assigned_cgroup(host).value_or("");
  }
  if (auto registered = register_for_sweeping(owner); !registered) return fail(registered.error());
  return Dependencies{
      .loop = loop,
      .instance = *instance,
      .machine = read_machine_info(instance->root_dir),
      .gauges = eviction::open_host_gauges(),
      .open_runtime = std::bind_front(open_runtime, std::ref(loop), options.runtime, owner),
      .open_network =
          std::bind_front(open_host_network, std::ref(loop), options.network, *instance),
      .make_transport = http::client_maker(loop),
      .instance_lock = std::move(*lock),
      .handover = std::move(*handover),
      .kubelet_dir = std::string(csi::kKubeletDir)};
}

}  // namespace

Result<std::unique_ptr<Daemon>> start(Loop& loop, Options options, OpenRuntime open_runtime,
                                      Daemon::OnExit on_exit) {
  // A full node's watches and streams take more than 1,024, and without a descriptor a probe fails.
  raise_descriptor_limit();
  options.node.root_dir = absolute_path(options.node.root_dir);
  std::optional<mesos::ExecutorEnvironment> self;
  if (under_mesos()) {
    auto environment = mesos::read_executor_environment(environment_variable);
    if (!environment) return fail(environment.error());
    self = std::move(*environment);
  }
  auto dependencies = real_dependencies(loop, options, open_runtime);
  if (!dependencies) return fail(dependencies.error());
  if (!self) {
    return start_standalone(std::move(*dependencies), std::move(options), std::move(on_exit));
  }
  return start_under_mesos(std::move(*dependencies), std::move(options), std::move(*self),
                           environment_variable("MESOS_DIRECTORY"), std::move(on_exit));
}

}  // namespace minion::executor
