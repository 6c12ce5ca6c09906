#include "executor/pods/containers/configs.h"

#include <algorithm>

#include "common/base/background.h"
#include "common/base/strings.h"
#include "executor/pods/admission.h"
#include "executor/pods/config/security.h"
#include "executor/pods/containers/image_pull.h"
#include "executor/pods/containers/start_events.h"
#include "executor/pods/qos.h"
#include "executor/resources/limits.h"
#include "executor/runtime/capabilities.h"

namespace minion::executor {
namespace {

NamespaceOptions namespaces_of(const kube::PodSpec& pod) {
  return {pod.host_network, pod.security.host_ipc, pod.security.pid_scope};
}

Task<Result<std::string>> load_seccomp_profile(const NodeContext& node,
                                               kube::SecurityProfile seccomp) {
  const auto load = [seccomp, by_default = node.options.seccomp_default,
                     root = node.options.seccomp_profile_root] {
    return seccomp_profile(seccomp, by_default, root);
  };
  if (seccomp.type != kube::SecurityProfile::Type::kLocalhost) co_return load();
  auto loading = compute_in_background<std::string>(node.loop, load);
  co_return co_await loading;
}

Task<Result<StringMap>> gather_environment(const NodeContext& node, const PodContext& context,
                                           const kube::Container& spec) {
  const kube::Pod& pod = *context.pod;
  const std::vector<kube::ConfigRef> refs = config_refs(spec);
  Result<ConfigData> data;
  StringMap variables;
  if (node.api != nullptr) {
    data = co_await node.api->inputs.fetch(pod.meta.ns, refs);
    variables = node.api->inputs.service_variables(pod);
  } else if (!refs.empty()) {
    data = fail("its environment needs an API server, and this node has no --kubeconfig");
  }
  if (!data) co_return fail(data.error());
  if (node.instance.under_mesos()) {
    variables["MESOS_EXECUTOR_CONTAINER_UUID"] = node.instance.mesos_container_id;
  }
  co_return build_environment(context, spec, *data, std::move(variables));
}

tl::unexpected<StartError> fail_config(const NodeContext& node, const kube::Pod& pod,
                                       const kube::Container& spec, const Error& cause) {
  auto failure = fail_container(node, pod, spec.name, "CreateContainerConfigError", cause);
  failure.value().may_lack_input = true;
  return failure;
}

// A class cannot change its handler, so a pod that has had a sandbox here needs neither the class
// nor the API server again.
Task<Result<std::string>> find_runtime_handler(const NodeContext& node, const kube::Pod& pod) {
  if (pod.spec.runtime_class.empty()) co_return std::string();
  for (const Container& each : node.runtime.observed().of(pod.meta.uid)) {
    if (!each.runtime_handler.empty()) co_return each.runtime_handler;
  }
  if (node.api == nullptr) {
    co_return fail("its RuntimeClass needs an API server, and this node has no --kubeconfig");
  }
  co_return co_await node.api->inputs.find_runtime_handler(pod.spec.runtime_class);
}

// The main containers come first, since a later position can mean a deeper cgroup.
int position_of(const kube::PodSpec& pod, const std::string& name) {
  const auto named = [&](const kube::Container& each) { return each.name == name; };
  const auto found = std::find_if(pod.containers.rbegin(), pod.containers.rend(), named);
  auto position = found - pod.containers.rbegin();
  if (found == pod.containers.rend()) {
    position +=
        std::ranges::find_if(pod.ephemeral_containers, named) - pod.ephemeral_containers.begin();
  }
  return static_cast<int>(position);
}

}  // namespace

// The volumes are set up with the sandbox, so a container that crashes later can restart without
// the API server.
Task<StartResult<SandboxConfig>> prepare_sandbox(const NodeContext& node, PodVolumes& volumes,
                                                 const PodContext& context,
                                                 const ContainerIdentity& identity,
                                                 std::vector<kube::ContainerPort> ports) {
  const kube::Pod& pod = *context.pod;
  const auto mounted = co_await volumes.set_up(context);
  if (!mounted) {
    node.record_warning(pod, "", "FailedMount", mounted.error().message);
    co_return tl::unexpected(StartError{
        .message = mounted.error().message, .first_wait = 500ms, .may_lack_input = true});
  }
  const auto handler = co_await find_runtime_handler(node, pod);
  if (!handler) co_return fail_sandbox(node, pod, handler.error());
  // Admission checks these too, but neither a static pod nor one that an earlier executor left is
  // admitted.
  const bool has_app_armor = node.runtime.containers().has_app_armor();
  const auto hostname =
      check_sysctls(pod.spec)
          .and_then([&] { return check_app_armor(pod.spec, has_app_armor); })
          .and_then([&] { return kernel_hostname(pod, node.options.cluster_domain); });
  if (!hostname) co_return fail_sandbox(node, pod, hostname.error());
  SandboxConfig config{identity, namespaces_of(pod.spec), *hostname, pod.spec.security.sysctls};
  config.limits = limits_of(pod.spec, context.defaults);
  config.runtime_handler = *handler;
  config.selinux = pod.spec.security.inherited.selinux;
  if (pod.spec.host_network) co_return config;

  const auto network = co_await node.network.prepare();
  if (!network) co_return fail_sandbox(node, pod, network.error());
  config.network = *network;
  config.ports = std::move(ports);
  co_return config;
}

Task<StartResult<ContainerConfig>> prepare_container(const NodeContext& node, PodVolumes& volumes,
                                                     const PodContext& context,
                                                     const ContainerIdentity& identity) {
  const kube::Pod& pod = *context.pod;
  const kube::Container& spec = *pod.spec.find_container(identity.name);
  const Options& options = node.options;
  const auto image = co_await provide_image(node, pod, spec);
  if (!image) co_return tl::unexpected(image.error());
  const auto variables = co_await gather_environment(node, context, spec);
  if (!variables) co_return fail_config(node, pod, spec, variables.error());
  const auto omissions = check_user(spec.security, *image).and_then([&] {
    return volumes.write_name_files(context, {options.cluster_dns, options.cluster_domain},
                                    options.resolv_conf);
  });
  if (!omissions) co_return fail_config(node, pod, spec, omissions.error());
  for (const std::string& each : *omissions) node.record_warning(pod, "", "DNSConfigForming", each);
  const auto command = expand_words(spec.command, *variables);
  const auto args = command ? expand_words(spec.args, *variables) : command;
  if (!args) co_return fail_config(node, pod, spec, args.error());
  const auto seccomp = co_await load_seccomp_profile(node, spec.security.seccomp);
  if (!seccomp) {
    co_return fail_container(node, pod, spec.name, "CreateContainerError", seccomp.error());
  }
  const auto mounts = co_await volumes.mounts(context, spec, identity.attempt, *variables);
  if (!mounts) co_return fail_config(node, pod, spec, mounts.error());
  const auto devices = co_await volumes.devices(context, spec);
  if (!devices) co_return fail_config(node, pod, spec, devices.error());

  if (const auto unknown = unknown_capabilities(spec.security); !unknown.empty()) {
    node.record_warning(
        pod, spec.name, "UnknownCapability",
        fmt::format("Not granting {}: Kubernetes spells capabilities like NET_ADMIN",
                    printable(join(unknown, ", "))));
  }
  if (const auto why = explain_default_limits(pod.spec, spec, context.defaults); !why.empty()) {
    node.record_event(pod, spec.name, "DefaultLimit", why);
  }
  ContainerConfig config{
      .identity = identity,
      .namespaces = namespaces_of(pod.spec),
      .image_id = image->id,
      .image_digest = image->digest,
      .command = *command,
      .args = *args,
      .working_dir = spec.working_dir,
      .mounts = *mounts,
      .devices = *devices,
      .security = spec.security,
      .seccomp_profile = *seccomp,
      .supplemental_groups = pod.spec.security.supplemental_groups,
      .strict_groups = pod.spec.security.strict_groups,
      .limits = limits_of(pod.spec, spec, context.defaults),
      .position = position_of(pod.spec, spec.name),
      .oom_score_adj = oom_score_adj(pod.spec, spec, context.node_capacity.memory),
      .open_stdin = spec.open_stdin,
      .stdin_once = spec.stdin_once,
      .tty = spec.tty};
  if (const auto group = pod.spec.security.fs_group) config.supplemental_groups.push_back(*group);
  for (const auto& [name, value] : *variables) config.env.push_back(name + "=" + value);
  co_return config;
}

}  // namespace minion::executor
