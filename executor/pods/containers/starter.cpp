#include "executor/pods/containers/starter.h"

#include "common/base/background.h"
#include "common/base/strings.h"
#include "common/docker/refusal.h"
#include "executor/pods/admission.h"
#include "executor/pods/config/security.h"
#include "executor/pods/containers/image_pull.h"
#include "executor/pods/qos.h"
#include "executor/runtime/capabilities.h"
#include "network/hairpin.h"
#include "network/pod_network.h"

namespace minion::executor {
namespace {

constexpr std::string_view kConfigError = "CreateContainerConfigError";

Task<Result<std::string>> load_seccomp_profile(const NodeContext& node, kube::Seccomp seccomp) {
  const auto load = [seccomp, by_default = node.options.seccomp_default,
                     root = node.options.seccomp_profile_root] {
    return seccomp_profile(seccomp, by_default, root);
  };
  if (seccomp.type != kube::Seccomp::Type::kLocalhost) co_return load();
  auto loading = compute_in_background<std::string>(node.loop, load);
  co_return co_await loading;
}

}  // namespace

tl::unexpected<StartError> ContainerStarter::fail_with(const kube::Pod& pod,
                                                       std::string_view container,
                                                       std::string reason,
                                                       const Error& cause) const {
  if (container == kSandboxName) {
    node_.record_warning(pod, "", "FailedCreatePodSandBox",
                         "Failed to create pod sandbox: " + cause.message);
    return tl::unexpected(StartError{.message = cause.message});
  }
  node_.record_warning(pod, container, "Failed", "Error: " + cause.message);
  return tl::unexpected(StartError{std::move(reason), cause.message});
}

Task<ContainerStarter::Attempt<>> ContainerStarter::start(PodContext context, Steps::Start step,
                                                          std::vector<kube::ContainerPort> ports) {
  const kube::Pod& pod = *context.pod;
  const std::string& name = step.identity.name;
  const kube::Container* spec = pod.spec.find_container(name);
  if (step.made.empty()) {
    auto planning = spec != nullptr ? plan_member(context, *spec, step.identity.attempt)
                                    : plan_infra(context, ports);
    auto plan = co_await planning;
    if (!plan) co_return tl::unexpected(plan.error());
    plan->identity = step.identity;
    plan->pid_target = step.pid_target;
    plan->host_network = pod.spec.host_network;
    plan->host_ipc = pod.spec.security.host_ipc;
    plan->pid_scope = pod.spec.security.pid_scope;
    const auto made = co_await node_.runtime.create(std::move(*plan));
    if (!made) co_return fail_with(pod, name, "CreateContainerError", made.error());
    if (spec != nullptr) node_.record_event(pod, name, "Created", "Created container: " + name);
    step.made = *made;
  }
  // Not when the infra container starts, since an executor may be killed just after that.
  if (spec != nullptr && !pod.spec.host_network) {
    const auto allowed = network::allow_hairpin(node_.runtime.locate(step.identity.sandbox).pid);
    if (!allowed) {
      node_.record_warning(
          pod, "", "NoHairpin",
          "The pod may not reach itself through a Service: " + allowed.error().message);
    }
  }
  const auto started = co_await node_.runtime.start(step.made);
  if (!started) co_return fail_with(pod, name, "RunContainerError", started.error());
  if (spec != nullptr) node_.record_event(pod, name, "Started", "Started container " + name);
  co_return Attempt<>();
}

// Volumes come with the sandbox, so a container that crashes later restarts without the API server.
Task<ContainerStarter::Attempt<ContainerPlan>> ContainerStarter::plan_infra(
    const PodContext& context, const std::vector<kube::ContainerPort>& ports) {
  const auto ready = co_await volumes_.set_up(context);
  if (!ready) {
    node_.record_warning(*context.pod, "", "FailedMount", ready.error().message);
    co_return tl::unexpected(StartError{.message = ready.error().message, .first_wait = 500ms});
  }
  // A pod that an earlier executor left is not admitted again.
  const auto hostname = check_sysctls(context.pod->spec).and_then([&] {
    return kernel_hostname(*context.pod, node_.options.cluster_domain);
  });
  if (!hostname) co_return fail_with(*context.pod, kSandboxName, "", hostname.error());
  ContainerPlan plan{.hostname = *hostname, .sysctls = context.pod->spec.security.sysctls};
  if (context.pod->spec.host_network) co_return plan;
  const auto joined = co_await node_.network.provide();
  if (!joined) co_return fail_with(*context.pod, kSandboxName, "", joined.error());
  plan.network = *joined;
  plan.ports = ports;
  co_return plan;
}

Task<ContainerStarter::Attempt<ContainerPlan>> ContainerStarter::plan_member(
    const PodContext& context, const kube::Container& spec, int attempt) {
  const kube::Pod& pod = *context.pod;
  const auto image = co_await provide_image(pod, spec);
  if (!image) co_return tl::unexpected(image.error());
  const auto variables = co_await gather_environment(context, spec);
  const auto ready =
      variables
          .and_then([&](const StringMap& /*all*/) { return check_user(spec.security, *image); })
          .and_then([&] {
            return volumes_.write_name_files(
                context, {node_.options.cluster_dns, node_.options.cluster_domain},
                node_.options.resolv_conf);
          });
  if (!ready) co_return fail_with(pod, spec.name, std::string(kConfigError), ready.error());
  const auto command = expand_words(spec.command, *variables);
  const auto args = command ? expand_words(spec.args, *variables) : command;
  if (!args) co_return fail_with(pod, spec.name, std::string(kConfigError), args.error());
  const auto seccomp = co_await load_seccomp_profile(node_, spec.security.seccomp);
  if (!seccomp) co_return fail_with(pod, spec.name, "CreateContainerError", seccomp.error());
  const auto mounts = co_await volumes_.mounts(context, spec, attempt, *variables);
  if (!mounts) co_return fail_with(pod, spec.name, std::string(kConfigError), mounts.error());

  if (const auto unknown = unknown_capabilities(spec.security); !unknown.empty()) {
    node_.record_warning(
        pod, spec.name, "UnknownCapability",
        fmt::format("Not granting {}: Kubernetes spells capabilities like NET_ADMIN",
                    printable(join(unknown, ", "))));
  }
  ContainerPlan plan{.image_id = image->id,
                     .image_digest = image->digest,
                     .command = *command,
                     .args = *args,
                     .working_dir = spec.working_dir,
                     .mounts = *mounts,
                     .security = spec.security,
                     .seccomp_profile = *seccomp,
                     .supplemental_groups = pod.spec.security.supplemental_groups,
                     .limits = limits_of(context, spec),
                     .uncounted = node_.uncounted_pods.contains(pod.meta.uid),
                     .oom_score_adj = oom_score_adj(pod.spec, spec, context.node_capacity.memory),
                     .open_stdin = spec.open_stdin,
                     .stdin_once = spec.stdin_once,
                     .tty = spec.tty};
  if (const auto group = pod.spec.security.fs_group) plan.supplemental_groups.push_back(*group);
  for (const auto& [name, value] : *variables) plan.env.push_back(name + "=" + value);
  co_return plan;
}

Task<ContainerStarter::Attempt<Image>> ContainerStarter::provide_image(
    const kube::Pod& pod, const kube::Container& spec) {
  auto image = co_await node_.runtime.find_image(spec.image);
  if (image && *image && spec.pull_policy != kube::PullPolicy::kAlways) {
    node_.record_event(
        pod, spec.name, "Pulled",
        fmt::format("Container image \"{}\" already present on machine", spec.image));
    co_return **image;
  }
  if (!image) {
    const char* reason =
        image.error().is(docker::Refusal::kBadRequest) ? "InvalidImageName" : "ImageInspectError";
    co_return fail_with(pod, spec.name, reason, image.error());
  }
  if (spec.pull_policy == kube::PullPolicy::kNever) {
    const std::string message =
        fmt::format("Container image \"{}\" is not present with pull policy of Never", spec.image);
    node_.record_warning(pod, spec.name, "ErrImageNeverPull", message);
    co_return tl::unexpected(StartError{"ErrImageNeverPull", message});
  }

  node_.record_event(pod, spec.name, "Pulling", fmt::format("Pulling image \"{}\"", spec.image));
  const TimePoint begun = node_.loop.now();
  const auto pulled = co_await pull_for_pod(node_, pod, spec.image);
  if (pulled) image = co_await node_.runtime.find_image(spec.image);
  if (pulled && image && *image) {
    const auto took = std::chrono::ceil<std::chrono::milliseconds>(node_.loop.now() - begun);
    node_.record_event(
        pod, spec.name, "Pulled",
        fmt::format("Successfully pulled image \"{}\" in {}", spec.image, format_duration(took)));
    co_return **image;
  }
  const std::string cause = !pulled  ? pulled.error().message
                            : !image ? image.error().message
                                     : "it was removed after the pull";
  node_.record_warning(pod, spec.name, "Failed",
                       fmt::format("Failed to pull image \"{}\": {}", spec.image, cause));
  node_.record_warning(pod, spec.name, "Failed", fmt::format("Error: {}", kImagePullFailed));
  co_return tl::unexpected(StartError{std::string(kImagePullFailed), cause, 10s, 5min});
}

Task<Result<StringMap>> ContainerStarter::gather_environment(const PodContext& context,
                                                             const kube::Container& spec) {
  const kube::Pod& pod = *context.pod;
  const std::vector<kube::ConfigRef> refs = config_refs(spec);
  Result<ConfigData> data;
  StringMap variables;
  if (node_.api != nullptr) {
    data = co_await node_.api->inputs.fetch(pod.meta.ns, refs);
    variables = node_.api->inputs.service_variables(pod);
  } else if (!refs.empty()) {
    data = fail("its environment needs an API server, and this node has no --kubeconfig");
  }
  if (!data) co_return fail(data.error());
  if (const Instance& instance = node_.runtime.instance(); instance.under_mesos()) {
    variables["MESOS_EXECUTOR_CONTAINER_UUID"] = instance.mesos_container_id;
  }
  co_return build_environment(context, spec, *data, std::move(variables));
}

}  // namespace minion::executor
