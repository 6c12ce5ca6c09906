#include <unistd.h>

#include "common/base/process.h"
#include "minion/commands.h"
#include "minion/run_options.h"
#include "minion/status/metrics.h"
#include "minion/status/socket.h"

namespace minion {

int metrics_command(const Arguments& arguments) {
  NodeOptions node;
  FlagSet flags("minion metrics", "",
                "Prints the metrics of each minion on this host, in Prometheus's text format.");
  flags.add("runtime-dir", node.runtime_dir, "The one that the minions were given.");
  tolerate_run_flags(flags);
  if (const auto parsed = flags.parse_or_exit_code(arguments); !parsed) return parsed.error();

  const auto instances = status::ask_instances(node.runtime_dir);
  if (!instances) {
    fmt::print(stderr, "minion metrics: {}\n", instances.error().message);
    return kExitFailure;
  }
  Metrics metrics;
  metrics.add("minion_instances", "The minions on this host.",
              static_cast<double>(instances->size()));
  for (const Json& answer : *instances) {
    const status::Instance instance = status::decode_instance(answer);
    if (instances->size() > 1) {
      const std::string pid = instance.pid > 0 ? std::to_string(instance.pid) : "null";
      metrics.set_common_labels({{"supervisor", pid}});
    }
    status::add_metrics(metrics, instance);
  }
  return write_all(STDOUT_FILENO, metrics.text()) ? 0 : kExitFailure;
}

}  // namespace minion
