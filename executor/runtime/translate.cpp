#include "executor/runtime/translate.h"

#include <algorithm>
#include <csignal>

#include "common/base/strings.h"
#include "executor/runtime/capabilities.h"
#include "executor/runtime/image_groups.h"
#include "executor/runtime/infra_image.h"

namespace minion::executor {
namespace {

constexpr const char* kCgroupMount = "/sys/fs/cgroup";
constexpr std::string_view kGateInContainer = "/.minion-gate";
constexpr std::string_view kScopeSlice = "system.slice";
constexpr int kStartFailed = 128;
constexpr int kInfraOomScoreAdj = -998;

bool is_gated(const ContainerPlan& plan, const Site& site) {
  return site.placement.method == Placement::Method::kMove && !plan.identity.is_sandbox();
}

void configure_infra(docker::ContainerConfig& config, const ContainerPlan& plan) {
  config.image = infra_image_name();
  config.entrypoint = {std::string(kPausePath)};
  config.user = "65535:65535";
  config.read_only_root = true;
  config.drop_capabilities = {"ALL"};
  config.security_options = {"no-new-privileges"};
  config.ipc_mode = plan.host_ipc ? "host" : "shareable";
  for (const kube::Sysctl& sysctl : plan.sysctls) config.sysctls[sysctl.name] = sysctl.value;
  config.shm_size = mebibytes(64);
  config.network_mode = plan.host_network ? "host" : plan.network;
  if (plan.host_network) return;
  config.hostname = plan.hostname;
  for (const kube::ContainerPort& port : plan.ports) {
    config.ports.push_back(
        {port.container_port, to_lower(port.protocol), port.host_ip, port.host_port});
  }
}

void configure_member(docker::ContainerConfig& config, const ContainerPlan& plan,
                      const docker::Image& image) {
  config.image = plan.image_id;
  config.entrypoint = plan.command;
  config.command = plan.args;
  config.working_dir = plan.working_dir;
  config.env = plan.env;
  for (const Mount& mount : plan.mounts) {
    config.mounts.push_back({mount.host_path, mount.container_path, mount.read_only,
                             mount.follows_host ? "rslave" : ""});
  }
  config.open_stdin = plan.open_stdin;
  config.stdin_once = plan.stdin_once;
  config.tty = plan.tty;
  const std::string of_pod = "container:" + plan.identity.sandbox.str();
  config.network_mode = of_pod;
  config.ipc_mode = plan.host_ipc ? "host" : of_pod;
  if (plan.pid_scope == kube::PidScope::kPod) config.pid_mode = of_pod;
  if (plan.pid_scope == kube::PidScope::kHost) config.pid_mode = "host";

  const kube::SecurityContext& security = plan.security;
  config.user = user_of(security, image);
  for (const auto group : plan.supplemental_groups) config.groups.push_back(std::to_string(group));
  config.privileged = security.privileged;
  config.read_only_root = security.read_only_root;
  Capabilities capabilities = resolve_capabilities(security);
  config.add_capabilities = std::move(capabilities.add);
  config.drop_capabilities = std::move(capabilities.drop);
  if (!security.allow_privilege_escalation) config.security_options = {"no-new-privileges"};
  if (!plan.seccomp_profile.empty())
    config.security_options.push_back("seccomp=" + plan.seccomp_profile);
}

void configure_cgroup(docker::ContainerConfig& config, const cgroups::Limits& limits,
                      const Placement& placement) {
  const bool moved = placement.method == Placement::Method::kMove;
  config.cgroup_parent = moved ? std::string(kScopeSlice) : placement.cgroup;
  config.cpu_shares = cgroups::cpu_shares(limits.cpu_request);
  if (limits.cpu) {
    config.cpu_quota = cgroups::cpu_quota(*limits.cpu);
    config.cpu_period = cgroups::kCpuPeriod;
  }
  // A scope is outside the executor's cgroup, so Mesos does not hear of an OOM there.
  if (limits.memory && (moved || limits.over_memory == cgroups::OverMemory::kKill)) {
    config.memory = *limits.memory;
  }
}

Result<> insert_gate(docker::ContainerConfig& config, const Site& site,
                     const docker::Image& image) {
  std::vector<std::string> command = config.entrypoint;
  if (command.empty()) {
    command = image.entrypoint;
    if (config.command.empty()) config.command = image.command;
  }
  command.insert(command.end(), config.command.begin(), config.command.end());
  if (command.empty()) return fail("neither the container nor its image has a command");

  const bool v2 = site.cgroup_version == cgroups::Version::kV2;
  config.entrypoint = {std::string(kGateInContainer),
                       fmt::format("{}:{}/", v2 ? "0:" : "memory", site.placement.cgroup)};
  config.command = std::move(command);
  config.mounts.push_back({gate_path(site.owner.instance), std::string(kGateInContainer), true});
  // A namespace of its own would be rooted in the scope that it leaves, and so hide its limits.
  config.cgroupns_mode = "host";
  // Left to itself runc would mount cgroup2 anew, which in the host's cgroup namespace clears the
  // options of the whole host, memory_localevents and nsdelegate among them.
  const auto is_cgroups = [](const auto& mount) { return mount.target == kCgroupMount; };
  if (v2 && std::none_of(config.mounts.begin(), config.mounts.end(), is_cgroups)) {
    config.mounts.push_back({kCgroupMount, kCgroupMount, !config.privileged});
  }
  return {};
}

Container::State state_of(const docker::ContainerDetails& details) {
  if (details.running) return Container::State::kRunning;
  const bool untried = details.status == "created" && details.error.empty();
  return untried ? Container::State::kCreated : Container::State::kExited;
}

}  // namespace

std::string gate_path(const Instance& instance) {
  return instance.root_dir + "/gate";
}

std::string scope_of(const ContainerId& id) {
  return fmt::format("/{}/docker-{}.scope", kScopeSlice, id);
}

cgroups::Limits cgroup_limits(const ContainerLimits& limits, const Placement& placement) {
  cgroups::Limits result{.cpu_request = limits.cpu_request, .over_memory = placement.over_memory};
  // To Kubernetes a limit of zero is no limit.
  if (limits.cpu && limits.cpu->count > 0) result.cpu = limits.cpu;
  if (limits.memory && limits.memory->count > 0) {
    result.memory = std::max(*limits.memory, kLeastMemory);
  }
  return result;
}

std::string user_of(const kube::SecurityContext& security, const docker::Image& image) {
  if (!security.run_as_user && !security.run_as_group) return image.user;
  std::string user = image.user.substr(0, image.user.find(':'));
  if (security.run_as_user || user.empty()) user = std::to_string(security.run_as_user.value_or(0));
  return security.run_as_group ? fmt::format("{}:{}", user, *security.run_as_group) : user;
}

Result<docker::ContainerConfig> container_config(const ContainerPlan& plan, const Site& site,
                                                 const docker::Image& image) {
  // The infra container needs a few pages, and the least limit is more than a pod is given for it.
  ContainerLimits limits = plan.identity.is_sandbox() ? ContainerLimits() : plan.limits;
  // On v1 Mesos cannot lower the executor's quota below a container's, and then ends the executor.
  if (plan.uncounted && site.placement.contained() &&
      site.cgroup_version != cgroups::Version::kV2) {
    limits.cpu.reset();
  }
  docker::ContainerConfig config{.labels = encode_labels({site.owner, plan.identity, site.placement,
                                                          limits, plan.image_digest}),
                                 .stop_timeout = plan.identity.grace,
                                 .uts_mode = plan.host_network ? "host" : "",
                                 .log_file_size = mebibytes(10),
                                 .log_files = 5};
  if (plan.identity.is_sandbox()) {
    configure_infra(config, plan);
  } else {
    configure_member(config, plan, image);
  }
  config.oom_score_adj =
      std::max(plan.identity.is_sandbox() ? kInfraOomScoreAdj : plan.oom_score_adj,
               site.least_oom_score_adj);
  if (!plan.pid_target.empty()) config.pid_mode = "container:" + plan.pid_target.str();
  configure_cgroup(config, cgroup_limits(limits, site.placement), site.placement);
  if (is_gated(plan, site)) {
    if (auto inserted = insert_gate(config, site, image); !inserted) return fail(inserted.error());
  }
  return config;
}

std::optional<Record> read_record(const docker::ContainerDetails& details) {
  auto labels = decode_labels(details);
  if (!labels || labels->identity.name == kImageReaderName) return std::nullopt;
  Container container{.id = ContainerId(details.id),
                      .identity = std::move(labels->identity),
                      .state = state_of(details),
                      .created = details.created.value_or(WallTime()),
                      .started = details.started.value_or(WallTime()),
                      .image_id = details.image_id};
  if (!labels->image_digest.empty()) container.image_id = labels->image_digest;
  if (container.state == Container::State::kRunning) container.ip = details.ip;
  if (container.state == Container::State::kExited) {
    container.error = details.error;
    container.exit_code = details.exit_code;
    if (container.exit_code == 0 && !details.started) container.exit_code = kStartFailed;
    container.finished = details.finished.value_or(std::max(container.created, container.started));
    container.oom_killed = ended_by_oom(container, details.oom_killed);
  }
  return Record{std::move(container), std::move(labels->placement), labels->limits, details.pid,
                details.status,       details.shares_pid_namespace};
}

bool ended_by_oom(const Container& container, bool saw_oom) {
  return saw_oom && container.exit_code == 128 + SIGKILL;
}

}  // namespace minion::executor
