#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>

#include "common/base/log.h"
#include "common/base/process.h"
#include "common/mesos/executor_api.h"
#include "executor/images/provider_config.h"
#include "minion/commands.h"
#include "minion/running_minion.h"
#include "minion/upgrade/own_revision.h"

namespace minion {
namespace {

using supervisor::Supervisor;

supervisor::Command command_for(supervisor::Role role, const RunOptions& options,
                                const Arguments& arguments) {
  // Through /proc a child is this very binary, even after a new one has been installed over it.
  std::string program = "/proc/self/exe";
  if (!path_exists(program)) program = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  Arguments words = {program_invocation_name, std::string(to_string(role))};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return {program, words, options.path_override};
}

// A kubelet's score, which the children inherit: the kernel kills any container first.
void lower_oom_score() {
  const auto lowered = open_file("/proc/self/oom_score_adj", O_WRONLY).and_then([](const Fd& file) {
    return write_all(file.get(), "-999");
  });
  if (!lowered) {
    log::info("keeping the inherited OOM score, since lowering it takes CAP_SYS_RESOURCE: {}",
              lowered.error().message);
  }
}

Result<Supervisor::Settings> settings_for(const RunOptions& options, const Arguments& arguments) {
  Supervisor::Settings settings{
      .root_dir = absolute_path(options.node().root_dir),
      .executor = command_for(supervisor::Role::kExecutor, options, arguments),
      .timeouts = options.timeouts,
      .logs = options.logs};
  if (options.node().root_dir.empty() || options.node().runtime_dir.empty()) {
    return fail("--root-dir and --runtime-dir must each name a directory");
  }
  if (options.run_proxy && options.has_proxy_credentials()) {
    settings.proxy = command_for(supervisor::Role::kProxy, options, arguments);
  }
  if (!under_mesos()) return settings;
  if (options.daemonize) {
    return fail("--daemonize cannot be used under Mesos, which would take it for the minion's end");
  }
  const auto environment = mesos::read_executor_environment(environment_variable);
  if (!environment) return fail(environment.error());
  settings.timeouts = options.timeouts.under_mesos(environment->shutdown_grace);
  return settings;
}

int cannot_run(const Error& error) {
  log::error("{}", error.message);
  return exit_code_for(error);
}

}  // namespace

int run_command(const Arguments& arguments) {
  RunOptions options;
  FlagSet flags("minion run", "",
                "Runs this node: starts the executor and the proxy, restarts them, and keeps their "
                "logs. It is a Mesos executor if MESOS_AGENT_ENDPOINT is set.");
  add_flags(flags, options);
  const auto parsed = flags.parse_or_exit_code(arguments);
  if (!parsed) return parsed.error();
  if (options.dry_run) return 0;

  // The children get the resolved flags, so that one that restarts does not read a --config file
  // that has been edited since.
  const auto settings = settings_for(options, parsed->resolved);
  if (!settings) return cannot_run(settings.error());
  auto handover = upgrade::find_own_revision(options, arguments);
  if (!handover) return cannot_run(handover.error());
  // A supervisor that replaces another has pods, which must not end over a file that has changed.
  if (!*handover || (*handover)->root_lock < 0) {
    const auto providers = executor::images::read_provider_config(
        options.executor.credential_provider_config, options.executor.credential_provider_bin_dir);
    if (!providers) return cannot_run(providers.error());
  }
  auto parent = options.daemonize ? supervisor::fork_daemon() : Fd();
  if (!parent) return cannot_run(parent.error());

  RunningMinion minion(std::move(options), parsed->resolved, std::move(*handover));
  const auto opened = minion.open(*settings, std::move(*parent));
  if (!opened) return cannot_run(opened.error());
  lower_oom_score();
  return minion.run();
}

}  // namespace minion
