// `minion executor` and `minion proxy`.
#include "executor/runtime/docker/docker.h"
#include "minion/commands.h"
#include "minion/run_options.h"
#include "minion/status/metrics.h"
#include "minion/supervisor/daemon_main.h"

namespace minion {
namespace {

template <class Options, class Start>
int child_command(supervisor::Role role, FlagSet flags, const Arguments& arguments, Start start) {
  Options options;
  add_flags(flags, options);
  tolerate_run_flags(flags);
  if (const auto parsed = flags.parse_or_exit_code(arguments); !parsed) return parsed.error();
  return supervisor::run_daemon(role, [&](Loop& loop, Daemon::OnExit on_exit) {
    return start(loop, std::move(options), std::move(on_exit));
  });
}

}  // namespace

int executor_command(const Arguments& arguments) {
  FlagSet flags("minion executor", "",
                "Runs pods on Docker, as the Mesos executor and the Kubernetes node. 'minion run' "
                "starts and supervises one.");
  const auto start = [](Loop& loop, executor::Options options, Daemon::OnExit on_exit) {
    options.server.metrics = [runtime_dir = options.node.runtime_dir](Loop& own_loop) {
      return status::metrics_of_parent(own_loop, runtime_dir);
    };
    return executor::start(loop, std::move(options), executor::docker::open_runtime,
                           std::move(on_exit));
  };
  return child_command<executor::Options>(supervisor::Role::kExecutor, std::move(flags), arguments,
                                          start);
}

int proxy_command(const Arguments& arguments) {
  FlagSet flags("minion proxy", "",
                "Makes Service addresses work on this host. 'minion run' starts and supervises "
                "one.");
  return child_command<proxy::Options>(supervisor::Role::kProxy, std::move(flags), arguments,
                                       proxy::start);
}

}  // namespace minion
