#include "executor/runtime/options.h"

namespace minion::executor {

void add_flags(FlagSet& flags, RuntimeOptions& options) {
  flags.add("docker-endpoint", options.endpoint, "Docker's socket, as unix:///PATH.");
  flags.add("cgroup-root", options.cgroup_root,
            "Without Mesos, the cgroup that holds the pods, in place of Docker's default.");
  flags.add("contain-pod-resources", options.contain_pod_resources,
            "Hold the pods in the executor's cgroup, and run none where that cannot be done.");
  flags.add("pod-max-pids", options.pod_max_pids, -1, 1 << 22,
            "The most processes and threads in a pod: -1 for no limit, or 0 for a fifth of what "
            "the host allows.");
  flags.add("mesos-cgroup-prefix", options.mesos_cgroup_prefix,
            "The agent's --cgroups_root, for when Minion is not itself in the cgroup assigned.");
}

}  // namespace minion::executor
