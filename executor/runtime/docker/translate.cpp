#include "executor/runtime/docker/translate.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/strings.h"
#include "executor/runtime/capabilities.h"
#include "executor/runtime/docker/image_accounts.h"
#include "executor/runtime/docker/pause_image.h"

namespace minion::executor::docker {
namespace {

constexpr std::string_view kGateInContainer = "/.minion-gate";
constexpr std::string_view kScopeSlice = "system.slice";
constexpr std::string_view kNoNetwork = "none";
constexpr int kStartFailed = 128;
constexpr int kSandboxOomScoreAdj = -998;

std::string cgroup_parent(const CgroupPlan& plan, const Placement& placement) {
  if (plan.method == CgroupPlan::Method::kMove) return std::string(kScopeSlice);
  return plan.method == CgroupPlan::Method::kParent ? placement.pod : plan.cgroup;
}

// What the requests for a sandbox and for a container have in common.
api::CreateRequest basic_request(Labels labels, const Arrangement& arrangement,
                                 const NamespaceOptions& namespaces, int oom_score_adj,
                                 const HostSettings& host) {
  const CgroupPlan& plan = host.cgroup_plan;
  labels.placement = arrangement.placement;
  api::CreateRequest request{.labels = encode_labels(labels),
                             .stop_timeout = labels.identity.grace,
                             .uts_mode = namespaces.host_network ? "host" : "",
                             .cgroup_parent = cgroup_parent(plan, labels.placement),
                             .resources = resources_of(arrangement.limits),
                             .oom_score_adj = std::max(oom_score_adj, host.least_oom_score_adj),
                             .log_file_size = host.logs.max_size,
                             .log_files = host.logs.max_files};
  request.resources.pids = arrangement.pid_limit.value_or(0);
  // Mesos would hear of an OOM kill anywhere but in a scope, which is outside the executor's
  // cgroup.
  if (plan.over_memory == cgroups::OverMemory::kThrottle &&
      plan.method != CgroupPlan::Method::kMove) {
    request.resources.memory = Bytes();
  }
  return request;
}

void set_namespaces(api::CreateRequest& request, const ContainerConfig& config) {
  const std::string of_sandbox = "container:" + config.identity.sandbox.str();
  request.network_mode = of_sandbox;
  request.ipc_mode = config.namespaces.host_ipc ? "host" : of_sandbox;
  if (config.namespaces.pid_scope == kube::PidScope::kPod) request.pid_mode = of_sandbox;
  if (config.namespaces.pid_scope == kube::PidScope::kHost) request.pid_mode = "host";
  if (!config.pid_target.empty()) request.pid_mode = "container:" + config.pid_target.str();
}

// Docker ignores these where it has no SELinux. A container with none takes its sandbox's label.
void set_selinux_label(api::CreateRequest& request, const StringMap& parts) {
  for (const auto& [part, value] : parts) {
    request.security_options.push_back(fmt::format("label={}:{}", part, value));
  }
}

// Docker adds the image's groups only if it is told no primary group.
void set_user(api::CreateRequest& request, const ContainerConfig& config, const api::Image& image,
              const std::optional<kube::ContainerUser>& user) {
  request.user =
      user ? fmt::format("{}:{}", user->uid, user->gid) : user_of(config.security, image);
  for (const auto id : user ? user->groups : config.supplemental_groups) {
    request.groups.push_back(std::to_string(id));
  }
}

void set_security(api::CreateRequest& request, const ContainerConfig& config) {
  const kube::SecurityContext& security = config.security;
  request.privileged = security.privileged;
  request.read_only_root = security.read_only_root;
  Capabilities capabilities = resolve_capabilities(security);
  request.add_capabilities = std::move(capabilities.add);
  request.drop_capabilities = std::move(capabilities.drop);
  if (!security.allow_privilege_escalation) request.security_options = {"no-new-privileges"};
  if (!config.seccomp_profile.empty()) {
    request.security_options.push_back("seccomp=" + config.seccomp_profile);
  }
  if (const auto& [type, name] = security.app_armor;
      type == kube::SecurityProfile::Type::kLocalhost) {
    request.security_options.push_back("apparmor=" + name);
  } else if (type == kube::SecurityProfile::Type::kUnconfined) {
    request.security_options.emplace_back("apparmor=unconfined");
  }
  set_selinux_label(request, security.selinux);
}

// Makes the container start through the gate, so that it runs nothing before it has been moved.
Result<> insert_gate(api::CreateRequest& request, const HostSettings& host,
                     const Arrangement& arrangement, const api::Image& image) {
  std::vector<std::string> command = request.entrypoint;
  if (command.empty()) {
    command = image.entrypoint;
    if (request.command.empty()) request.command = image.command;
  }
  command.insert(command.end(), request.command.begin(), request.command.end());
  if (command.empty()) return fail("neither the container nor its image has a command");

  const bool v2 = host.cgroup_version == cgroups::Version::kV2;
  request.entrypoint = {std::string(kGateInContainer),
                        fmt::format("{}:{}", v2 ? "0:" : "memory", arrangement.placement.own)};
  request.command = std::move(command);
  request.mounts.push_back({gate_path(host.owner.instance), std::string(kGateInContainer), true});
  // A cgroup namespace of its own would be rooted in the scope that it leaves, and hide its limits.
  request.cgroupns_mode = "host";
  // Left to itself runc would show the scope on v1, and on v2 mount cgroup2 anew. In the host's
  // cgroup namespace that clears the mount options of the whole host, memory_localevents among
  // them.
  const auto is_mounted = [&](std::string_view target) {
    return std::ranges::any_of(request.mounts,
                               [&](const auto& each) { return each.target == target; });
  };
  if (is_mounted(kCgroupMount)) return {};
  for (const Mount& mount : arrangement.cgroup_view) {
    if (is_mounted(mount.container_path)) continue;
    request.mounts.push_back({.source = mount.host_path,
                              .target = mount.container_path,
                              .read_only = mount.read_only,
                              .recursive = false});
  }
  return {};
}

std::string propagation_name(kube::MountPropagation propagation) {
  switch (propagation) {
    case kube::MountPropagation::kHostToContainer: return "rslave";
    case kube::MountPropagation::kBidirectional: return "rshared";
    case kube::MountPropagation::kNone: break;
  }
  return "";
}

Container::State state_of(const api::ContainerDetails& details) {
  if (details.running) return Container::State::kRunning;
  const bool untried = details.status == "created" && details.error.empty();
  return untried ? Container::State::kCreated : Container::State::kExited;
}

}  // namespace

std::string container_name(const Instance& instance, const ContainerIdentity& identity) {
  const std::string digest = sha256_hex(instance.id + "/" + identity.pod_uid.str()).substr(0, 16);
  return fmt::format("minion_{}_{}_{}_{}_{}", identity.name, identity.pod_name,
                     identity.pod_namespace, digest, identity.attempt);
}

std::string user_of(const kube::SecurityContext& security, const api::Image& image) {
  if (!security.run_as_user && !security.run_as_group) return image.user;
  std::string user = image.user.substr(0, image.user.find(':'));
  if (security.run_as_user || user.empty()) user = std::to_string(security.run_as_user.value_or(0));
  return security.run_as_group ? fmt::format("{}:{}", user, *security.run_as_group) : user;
}

api::Resources resources_of(const cgroups::Limits& limits) {
  api::Resources resources{.cpu_shares = cgroups::cpu_shares(limits.cpu_request),
                           .memory = limits.memory.value_or(Bytes())};
  if (limits.cpu) {
    resources.cpu_quota = cgroups::cpu_quota(*limits.cpu);
    resources.cpu_period = cgroups::kCpuPeriod;
  }
  return resources;
}

api::CreateRequest sandbox_request(const SandboxConfig& config, const HostSettings& host,
                                   const Arrangement& arrangement) {
  api::CreateRequest request =
      basic_request({host.owner, config.identity, host.cgroup_plan, config.limits}, arrangement,
                    config.namespaces, kSandboxOomScoreAdj, host);
  request.image = pause_image_name();
  request.entrypoint = {std::string(kPausePath)};
  request.user = "65535:65535";
  request.read_only_root = true;
  request.drop_capabilities = {"ALL"};
  request.security_options = {"no-new-privileges"};
  set_selinux_label(request, config.selinux);
  request.runtime = config.runtime_handler;
  request.ipc_mode = config.namespaces.host_ipc ? "host" : "shareable";
  for (const kube::Sysctl& sysctl : config.sysctls) request.sysctls[sysctl.name] = sysctl.value;
  request.shm_size = mebibytes(64);
  request.network_mode = config.namespaces.host_network ? "host" : config.network;
  if (config.namespaces.host_network) return request;
  request.hostname = config.hostname;
  if (config.network.empty()) {
    // This halves the time of a start. But Docker then keeps no path to the namespace, which can
    // only be reached through the sandbox's process.
    request.network_disabled = host.sees_processes;
    request.network_mode = kNoNetwork;
    return request;
  }
  for (const kube::ContainerPort& port : config.ports) {
    request.ports.push_back(
        {port.container_port, to_lower(port.protocol), port.host_ip, port.host_port});
  }
  return request;
}

Result<api::CreateRequest> container_request(const ContainerConfig& config,
                                             const HostSettings& host,
                                             const Arrangement& arrangement,
                                             const api::Image& image,
                                             const ContainerSettings& settings) {
  api::CreateRequest request =
      basic_request({host.owner,
                     config.identity,
                     host.cgroup_plan,
                     config.limits,
                     config.image_digest,
                     {},
                     settings.user},
                    arrangement, config.namespaces, config.oom_score_adj, host);
  request.image = config.image_id;
  request.entrypoint = config.command;
  request.command = config.args;
  request.working_dir = config.working_dir;
  request.env = config.env;
  for (const Mount& mount : config.mounts) {
    const bool relabel = mount.relabel && settings.selinux;
    if (relabel && (mount.host_path + mount.container_path).find(':') != std::string::npos) {
      return fail(
          "Docker cannot give the mount at \"{}\" its SELinux label, since a path has a colon",
          printable(mount.container_path));
    }
    request.mounts.push_back({.source = mount.host_path,
                              .target = mount.container_path,
                              .read_only = mount.read_only,
                              .propagation = propagation_name(mount.propagation),
                              .relabel = relabel});
  }
  for (const Device& device : config.devices) {
    request.devices.push_back(
        {device.host_path, device.container_path, device.read_only ? "r" : "rwm"});
  }
  request.open_stdin = config.open_stdin;
  request.stdin_once = config.stdin_once;
  request.tty = config.tty;
  set_namespaces(request, config);
  set_user(request, config, image, settings.user);
  set_security(request, config);
  request.runtime = settings.runtime;
  if (host.cgroup_plan.moves()) {
    if (auto inserted = insert_gate(request, host, arrangement, image); !inserted)
      return fail(inserted.error());
  }
  return request;
}

std::optional<Labels> labels_of(const api::ContainerSummary& container) {
  std::optional<Labels> labels = decode_labels(container.labels);
  // `docker commit` copies our labels to an image, and from there to someone else's container.
  if (labels && container.name != container_name(labels->owner.instance, labels->identity)) {
    return std::nullopt;
  }
  return labels;
}

std::optional<ContainerRecord> read_record(const api::ContainerDetails& details) {
  auto labels = labels_of(details);
  if (!labels || labels->identity.name == kImageReaderName) return std::nullopt;
  Container container{.id = ContainerId(details.id),
                      .identity = std::move(labels->identity),
                      .state = state_of(details),
                      .created = details.created.value_or(WallTime()),
                      .started = details.started.value_or(WallTime()),
                      .image_id = details.image_id,
                      .limits = labels->limits,
                      .user = std::move(labels->user)};
  if (container.identity.is_sandbox()) container.runtime_handler = details.runtime;
  if (!labels->image_digest.empty()) container.image_id = labels->image_digest;
  if (container.state == Container::State::kRunning) container.ip = details.ip;
  container.needs_link = details.network_mode == kNoNetwork;
  if (container.state == Container::State::kExited) {
    container.error = details.error;
    container.exit_code = details.exit_code;
    if (container.exit_code == 0 && !details.started) container.exit_code = kStartFailed;
    container.finished = details.finished.value_or(std::max(container.created, container.started));
    container.oom_killed = ended_by_oom(container, details.oom_killed);
  }
  ContainerRecord record{std::move(container), std::move(labels->cgroup_plan),
                         std::move(labels->placement), details.pid, details.shares_pid_namespace};
  if (record.container.needs_link && record.runs()) {
    record.network_namespace = details.network_disabled
                                   ? fmt::format("/proc/{}/ns/net", details.pid)
                                   : details.network_namespace;
  }
  record.files = {details.upper_dir, details.volumes};
  if (record.cgroup_plan.method == CgroupPlan::Method::kMove) {
    record.scope = fmt::format("/{}/docker-{}.scope", kScopeSlice, details.id);
  } else if (record.cgroup_plan.moves()) {
    record.scope = record.cgroup_plan.cgroup + "/" + details.id;
  }
  return record;
}

}  // namespace minion::executor::docker
