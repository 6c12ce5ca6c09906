#include "executor/runtime/docker/diagnosis.h"

#include <cerrno>

#include "common/base/within.h"
#include "executor/instance/lock.h"
#include "executor/runtime/docker/api/client.h"
#include "executor/runtime/docker/docker.h"

namespace minion::executor::docker {
namespace {

using enum RuntimeDiagnosis::Verdict;
using Check = RuntimeDiagnosis::Check;

constexpr Duration kDoctorTimeout = 15s;

Check diagnose_docker(const RuntimeOptions& options, const Result<api::Info>& docker) {
  if (!docker) return {"docker", kError, describe_outage(options, docker.error())};
  const std::string text =
      fmt::format("Docker {} at {}, with the {} cgroup driver and {} storage", docker->version,
                  options.endpoint, docker->cgroup_driver, docker->storage_driver);
  if (docker->limits_memory && docker->limits_cpu) return {"docker", kOk, text};
  return {"docker", kWarning,
          fmt::format("{}, ignores {} limits; enable that cgroup controller in the kernel", text,
                      docker->limits_memory ? "CPU" : "memory")};
}

Check diagnose_cgroups(const HostFacts& host) {
  if (!host.layout) return {"cgroups", kWarning, host.layout.error().message};
  const std::string text = fmt::format("cgroup {}", to_string(host.layout->version));
  if (!host.layout->ooms_reach_parents()) return {"cgroups", kOk, text};
  return {"cgroups", kOk,
          text +
              "; under Mesos, Minion enforces memory limits itself unless cgroup2 is mounted with "
              "memory_localevents"};
}

Check diagnose_containment(const RuntimeOptions& options, const HostFacts& host,
                           const api::Info& docker) {
  const auto method = choose_method(host, docker);
  const auto plan = choose_cgroup_plan(options, host, method);
  if (!plan) return {"containment", kError, plan.error().message};
  // The doctor runs in a terminal, but is most often asked about a Mesos agent.
  if (!plan->contained() && options.contain_pod_resources) {
    if (!method) {
      return {"containment", kWarning,
              "under Mesos pods could not be contained: " + method.error().message};
    }
    return {"containment", kOk,
            "under Mesos, or with --cgroup-root, containers can be held in Minion's cgroup"};
  }
  return {"containment", kOk, describe(*plan)};
}

Result<api::Info> ask_docker(const std::string& socket) {
  Loop loop;
  api::Client client(loop, socket);
  const auto answer = run_until_done(loop, within(loop, kDoctorTimeout, client.connect()));
  return answer ? *answer : fail("no answer came in {}", format_duration(kDoctorTimeout));
}

}  // namespace

Result<CgroupPlan::Method> choose_method(const HostFacts& host, const api::Info& docker) {
  using enum CgroupPlan::Method;
  constexpr std::string_view kUseCgroupfs =
      "start dockerd as root with --exec-opt native.cgroupdriver=cgroupfs";
  const bool cgroupfs = docker.cgroup_driver == "cgroupfs";
  if (!cgroupfs && docker.cgroup_driver != "systemd") {
    return fail("Docker's cgroup driver is \"{}\"; {}", docker.cgroup_driver, kUseCgroupfs);
  }
  // Docker names a cgroup by its container's id. Inside a pod's cgroup, such a name would keep an
  // agent on v2 from restarting.
  const bool mesos_on_v2 = !host.mesos_container_id.empty() && host.layout && host.layout->v2();
  if (cgroupfs && !mesos_on_v2) return kParent;

  const std::string_view cause =
      mesos_on_v2 ? "Mesos on cgroup v2" : "Docker's systemd cgroup driver";
  const std::string other_remedy = mesos_on_v2 ? "" : fmt::format(", or {}", kUseCgroupfs);
  if (!host.sees_runtime_processes) {
    return fail(
        "{} makes Minion move processes that its PID namespace hides; run it in the host's (no "
        "namespaces/pid in the agent's --isolation){}",
        cause, other_remedy);
  }
  if (!host.root_dir_executes) {
    return fail(
        "{} makes Minion start containers through a program in --root-dir, which is mounted "
        "noexec; choose another directory{}",
        cause, other_remedy);
  }
  return cgroupfs ? kMoveDown : kMove;
}

std::string describe_outage(const RuntimeOptions& options, const Error& cause) {
  std::string_view remedy = "; start Docker, or correct --docker-endpoint";
  if (cause.is_errno(EACCES)) remedy = "; run as root";
  if (cause.as<api::Refusal>()) remedy = "";
  return fmt::format("Docker at {}: {}{}", options.endpoint, cause.message, remedy);
}

RuntimeDiagnosis diagnose(const RuntimeOptions& options, const HostFacts& host,
                          const Result<api::Info>& docker) {
  RuntimeDiagnosis diagnosis{{diagnose_docker(options, docker), diagnose_cgroups(host)}};
  diagnosis.checks.push_back(docker ? diagnose_containment(options, host, *docker)
                                    : Check{"containment", kSkipped, "it depends on Docker"});
  if (docker) diagnosis.storage = {"Docker's directory", docker->root_dir};
  return diagnosis;
}

RuntimeDiagnosis diagnose(const RuntimeOptions& options, const std::string& root_dir) {
  const Result<std::string> socket = api::socket_path(options.endpoint);
  const HostFacts host =
      inspect_host(options, socket.value_or("/"), root_dir, find_mesos_container_id().value_or(""));
  return diagnose(options, host, socket.and_then(ask_docker));
}

}  // namespace minion::executor::docker
