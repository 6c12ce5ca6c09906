#include "executor/runtime/options.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::executor {
namespace {

Result<> set_pod_logs_dir(std::string_view path, std::string& dir) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  const std::vector<std::string> names = split(path, '/');
  const auto is_odd = [](const auto& name) { return name.empty() || name == "." || name == ".."; };
  if (!path.empty() && (path[0] != '/' || std::any_of(names.begin() + 1, names.end(), is_odd))) {
    return fail("\"{}\" is not a plain absolute path, such as /var/log/pods", printable(path));
  }
  dir = path;
  return {};
}

Result<> set_container_log_size(std::string_view text, Bytes& size) {
  // A log is rotated once a second at most, so a smaller file would hold up even a modest one.
  constexpr Bytes kSmallest = mebibytes(1);
  const auto parsed = parse_quantity(text).map(&Quantity::bytes);
  if (!parsed) return fail(parsed.error());
  if (*parsed < kSmallest) return fail("{} is less than 1Mi; write a size such as 10Mi", text);
  size = *parsed;
  return {};
}

void add_log_flags(FlagSet& flags, PodLogOptions& options) {
  flags.add(
      "pod-logs-dir", "PATH", options.dir,
      [&options](std::string_view path) { return set_pod_logs_dir(path, options.dir); },
      "Where containers' logs are written for log shippers; if it is empty, nowhere.");
  flags.add(
      "container-log-max-size", "SIZE", options.max_size.str(),
      [&options](std::string_view text) { return set_container_log_size(text, options.max_size); },
      "The size at which a container's log is rotated.");
  flags.add("container-log-max-files", options.max_files, 2, 100,
            "The most files that a container's log has.");
}

}  // namespace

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
  add_log_flags(flags, options.logs);
}

}  // namespace minion::executor
