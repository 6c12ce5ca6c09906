#include "executor/runtime/placement.h"

#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "cgroups/tree.h"
#include "common/base/files.h"
#include "common/docker/client.h"
#include "common/docker/refusal.h"

namespace minion::executor {
namespace {

Failure cannot_contain(std::string_view cause_and_remedy) {
  return fail("pods cannot be contained: {}, or pass --contain-pod-resources=false",
              cause_and_remedy);
}

// The kernel gives a peer outside our PID namespace as 0. A Docker that is away says nothing.
bool shares_pids_with(const std::string& socket_path) {
  const Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  ucred peer{};
  socklen_t size = sizeof(peer);
  return connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0 ||
         getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid != 0;
}

bool allows_execution(std::string directory) {
  struct statvfs mount {};
  while (statvfs(directory.c_str(), &mount) != 0 && parent_path(directory) != directory) {
    directory = parent_path(directory);
  }
  return (mount.f_flag & ST_NOEXEC) == 0;
}

}  // namespace

Result<Placement::Method> choose_method(const HostFacts& host, const docker::Info& docker) {
  if (docker.cgroup_driver == "cgroupfs") return Placement::Method::kParent;
  constexpr std::string_view kUseCgroupfs =
      "start dockerd as root with --exec-opt native.cgroupdriver=cgroupfs";
  if (docker.cgroup_driver != "systemd") {
    return fail("Docker's cgroup driver is \"{}\"; {}", docker.cgroup_driver, kUseCgroupfs);
  }
  if (!host.sees_dockers_processes) {
    return fail(
        "Docker's systemd cgroup driver makes Minion move processes that its PID namespace hides; "
        "run it in the host's (no namespaces/pid in the agent's --isolation), or {}",
        kUseCgroupfs);
  }
  if (!host.root_dir_executes) {
    return fail(
        "Docker's systemd cgroup driver makes Minion start containers through a program in "
        "--root-dir, which is mounted noexec; choose another directory, or {}",
        kUseCgroupfs);
  }
  return Placement::Method::kMove;
}

HostFacts survey_host(const RuntimeOptions& options, const std::string& root_dir,
                      std::string mesos_container_id) {
  HostFacts host{.layout = cgroups::read_layout(),
                 .own = cgroups::read_membership(getpid()).value_or(cgroups::Membership("")),
                 .mesos_container_id = std::move(mesos_container_id),
                 .root = geteuid() == 0,
                 .sees_dockers_processes =
                     shares_pids_with(docker::socket_path(options.docker_endpoint).value_or("/")),
                 .root_dir_executes = allows_execution(root_dir)};
  if (host.layout && !host.mesos_container_id.empty()) {
    const auto named =
        cgroups::clean_path(options.mesos_cgroup_prefix + "/" + host.mesos_container_id);
    if (named && cgroups::exists_for_mesos(*host.layout, *named)) host.prefixed_cgroup = *named;
  }
  return host;
}

Result<std::string> assigned_cgroup(const HostFacts& host) {
  if (!host.layout) return fail(host.layout.error());
  auto found = cgroups::find_mesos_cgroup(*host.layout, host.own, host.mesos_container_id);
  if (found || host.prefixed_cgroup.empty()) return found;
  return host.prefixed_cgroup;
}

Result<std::string> choose_cgroup(const RuntimeOptions& options, const HostFacts& host) {
  const bool under_mesos = !host.mesos_container_id.empty();
  if (!options.contain_pod_resources || (!under_mesos && options.cgroup_root.empty())) return "";
  if (!host.layout) return cannot_contain(host.layout.error().message);
  if (!host.root) return cannot_contain("only root may change cgroups; run Minion as root");

  auto cgroup = under_mesos ? assigned_cgroup(host) : cgroups::clean_path(options.cgroup_root);
  if (cgroup) return cgroup;
  return cannot_contain((under_mesos ? "" : "--cgroup-root: ") + cgroup.error().message);
}

Result<Placement> choose_placement(const RuntimeOptions& options, const HostFacts& host,
                                   const docker::Info& docker) {
  const auto cgroup = choose_cgroup(options, host);
  if (!cgroup) return fail(cgroup.error());
  if (cgroup->empty()) return Placement();
  const auto method = choose_method(host, docker);
  if (!method) return cannot_contain(method.error().message);
  // Mesos ends the executor, and so every pod, at the first OOM that its cgroup counts.
  const bool throttle = !host.mesos_container_id.empty() && host.layout->ooms_reach_parents();
  return Placement{*method, *cgroup,
                   throttle ? cgroups::OverMemory::kThrottle : cgroups::OverMemory::kKill};
}

std::string describe(const Placement& placement) {
  if (!placement.contained()) return "containers keep their own limits, in Docker's default cgroup";
  return fmt::format("containers {} beneath the cgroup {}{}",
                     placement.method == Placement::Method::kMove ? "are moved" : "start",
                     placement.cgroup,
                     placement.over_memory == cgroups::OverMemory::kThrottle
                         ? "; Minion enforces their memory limits itself (mount cgroup2 with "
                           "memory_localevents to let the kernel do it)"
                         : "");
}

std::string describe_outage(const RuntimeOptions& options, const Error& cause) {
  std::string_view remedy = "; start Docker, or correct --docker-endpoint";
  if (cause.message == std::strerror(EACCES)) remedy = "; run as root";
  if (cause.as<docker::Refusal>()) remedy = "";
  return fmt::format("Docker at {}: {}{}", options.docker_endpoint, cause.message, remedy);
}

}  // namespace minion::executor
