#include "executor/runtime/containment/cgroup_plan.h"

#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>

#include "cgroups/tree.h"
#include "common/base/files.h"
#include "common/contract/bounds.h"

namespace minion::executor {
namespace {

Failure cannot_contain(std::string_view cause_and_remedy) {
  return fail("pods cannot be contained: {}, or pass --contain-pod-resources=false",
              cause_and_remedy);
}

// The kernel gives the pid of a peer outside our PID namespace as 0. A runtime that is away gets
// the benefit of the doubt.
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

HostFacts inspect_host(const RuntimeOptions& options, const std::string& runtime_socket,
                       const std::string& root_dir, std::string mesos_container_id) {
  HostFacts host{.layout = cgroups::read_layout(),
                 .own = cgroups::read_membership(getpid()).value_or(cgroups::Membership("")),
                 .mesos_container_id = std::move(mesos_container_id),
                 .root = geteuid() == 0,
                 .root_dir_executes = allows_execution(root_dir),
                 .sees_runtime_processes = shares_pids_with(runtime_socket)};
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

Result<CgroupPlan> choose_cgroup_plan(const RuntimeOptions& options, const HostFacts& host,
                                      const Result<CgroupPlan::Method>& method) {
  const auto cgroup = choose_cgroup(options, host);
  if (!cgroup) return fail(cgroup.error());
  if (cgroup->empty()) return CgroupPlan();
  if (!method) return cannot_contain(method.error().message);
  // Mesos ends the executor, and so every pod, at the first OOM kill that its cgroup counts.
  const bool throttle = !host.mesos_container_id.empty() && host.layout->ooms_reach_parents();
  return CgroupPlan{*method, *cgroup,
                    throttle ? cgroups::OverMemory::kThrottle : cgroups::OverMemory::kKill};
}

std::string describe(const CgroupPlan& plan) {
  if (!plan.contained()) return "containers keep their own limits, in the runtime's default cgroup";
  return fmt::format("containers {} beneath the cgroup {}{}", plan.moves() ? "are moved" : "start",
                     plan.cgroup,
                     plan.over_memory == cgroups::OverMemory::kThrottle
                         ? "; Minion enforces their memory limits itself (mount cgroup2 with "
                           "memory_localevents to let the kernel do it)"
                         : "");
}

cgroups::Limits cgroup_limits(const ContainerLimits& limits, const CgroupPlan& plan) {
  cgroups::Limits result{.cpu_request = limits.cpu_request, .over_memory = plan.over_memory};
  // To Kubernetes a limit of zero is no limit.
  if (limits.cpu && limits.cpu->count > 0) result.cpu = limits.cpu;
  if (limits.memory && limits.memory->count > 0) {
    result.memory = std::max(*limits.memory, contract::kLeastContainerMemory);
  }
  return result;
}

}  // namespace minion::executor
