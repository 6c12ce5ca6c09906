#include "minion/upgrade/own_revision.h"

#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion::upgrade {
namespace {

Result<> check_pod_flags(const StringMap& running, const StringMap& own) {
  for (const auto& [flag, value] : own) {
    const auto before = running.find(flag);
    if (before == running.end() || contract::suits_running_pods(flag, before->second, value)) {
      continue;
    }
    return fail("{} on this agent, which running pods cannot follow; roll with --evict",
                contract::describe_flag_change(flag, before->second, value));
  }
  return {};
}

}  // namespace

StringMap pod_flags_of(const RunOptions& options) {
  const executor::Options& executor = options.executor;
  const auto word = [](bool value) { return value ? "true" : "false"; };
  return {{"docker-endpoint", executor.runtime.endpoint},
          {"root-dir", executor.node.root_dir},
          {"runtime-dir", executor.node.runtime_dir},
          {"host-dir", executor.host_dir},
          {"contain-pod-resources", word(executor.runtime.contain_pod_resources)},
          {"mesos-cgroup-prefix", executor.runtime.mesos_cgroup_prefix},
          {"pod-network", executor.network.name},
          {"host-port-endpoints", word(options.proxy.host_port_endpoints.value_or(true))},
          {"node-ip", executor.node.node_ip},
          {"cluster-dns", join(executor.cluster_dns, ",")},
          {"cluster-domain", executor.cluster_domain},
          {"resolv-conf", executor.resolv_conf},
          {"seccomp-default", word(executor.seccomp_default)},
          {"allow-privileged", word(executor.allow_privileged)}};
}

Result<std::optional<contract::Handover>> find_own_revision(const RunOptions& options,
                                                            const Arguments& arguments) {
  if (!under_mesos()) return std::nullopt;
  auto taken = contract::take_handover();
  if (!taken) return taken;
  std::optional<contract::Handover>& handover = *taken;
  if (!handover) {
    const auto first = Json::parse(environment_variable(contract::kRevisionVariable));
    if (!first) return std::nullopt;
    handover = {.running = {.revision = contract::decode_revision(*first)}};
    handover->running.revision.arguments = arguments;
  }
  if (handover->on_trial) {
    const auto suited = check_pod_flags(handover->running.pod_flags, pod_flags_of(options));
    if (!suited) return fail(suited.error());
  } else {
    handover->running.version = version();
    handover->running.pod_flags = pod_flags_of(options);
  }
  return taken;
}

}  // namespace minion::upgrade
