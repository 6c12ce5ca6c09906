#include "executor/runtime/probe.h"

namespace minion::executor {
namespace {

using enum Finding::Verdict;

Finding diagnose_docker(const RuntimeOptions& options, const Result<docker::Info>& docker) {
  if (!docker) return {"docker", kProblem, describe_outage(options, docker.error())};
  const std::string text =
      fmt::format("Docker {} at {}, with the {} cgroup driver and {} storage", docker->version,
                  options.docker_endpoint, docker->cgroup_driver, docker->storage_driver);
  if (docker->limits_memory && docker->limits_cpu) return {"docker", kFine, text};
  return {"docker", kWarning,
          fmt::format("{}, ignores {} limits; enable that cgroup controller in the kernel", text,
                      docker->limits_memory ? "CPU" : "memory")};
}

Finding diagnose_cgroups(const HostFacts& host) {
  if (!host.layout) return {"cgroups", kWarning, host.layout.error().message};
  const std::string text = fmt::format("cgroup {}", to_string(host.layout->version));
  if (!host.layout->ooms_reach_parents()) return {"cgroups", kFine, text};
  return {"cgroups", kFine,
          text +
              "; under Mesos, Minion enforces memory limits itself unless cgroup2 is mounted with "
              "memory_localevents"};
}

Finding diagnose_containment(const RuntimeOptions& options, const HostFacts& host,
                             const docker::Info& docker) {
  const auto placement = choose_placement(options, host, docker);
  if (!placement) return {"containment", kProblem, placement.error().message};
  // The doctor runs in a terminal, but is most often asked about a Mesos agent.
  if (!placement->contained() && options.contain_pod_resources) {
    if (const auto method = choose_method(host, docker); !method) {
      return {"containment", kWarning,
              "under Mesos pods could not be contained: " + method.error().message};
    }
    return {"containment", kFine,
            "under Mesos, or with --cgroup-root, containers can be held in Minion's cgroup"};
  }
  return {"containment", kFine, describe(*placement)};
}

}  // namespace

std::vector<Finding> diagnose(const RuntimeOptions& options, const HostFacts& host,
                              const Result<docker::Info>& docker) {
  std::vector<Finding> findings{diagnose_docker(options, docker), diagnose_cgroups(host)};
  if (docker) findings.push_back(diagnose_containment(options, host, *docker));
  return findings;
}

}  // namespace minion::executor
