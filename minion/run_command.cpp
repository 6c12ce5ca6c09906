#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/stall_detector.h"
#include "common/mesos/executor_api.h"
#include "minion/commands.h"
#include "minion/run_options.h"
#include "minion/status/describe.h"
#include "minion/status/socket.h"
#include "minion/supervisor/daemonize.h"
#include "minion/supervisor/root_lock.h"
#include "minion/supervisor/service_manager.h"
#include "minion/supervisor/supervisor.h"

namespace minion {
namespace {

using supervisor::Supervisor;

supervisor::Command command_for(supervisor::Role role, const Arguments& arguments) {
  // Through /proc a child is this very binary, even after a new one has been installed over it.
  std::string program = "/proc/self/exe";
  if (!path_exists(program)) program = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  Arguments words = {program_invocation_name, std::string(to_string(role))};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return {program, words};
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
  Supervisor::Settings settings{.root_dir = absolute_path(options.node().root_dir),
                                .executor = command_for(supervisor::Role::kExecutor, arguments),
                                .timeouts = options.timeouts,
                                .logs = options.logs};
  if (options.node().root_dir.empty() || options.node().runtime_dir.empty()) {
    return fail("--root-dir and --runtime-dir must each name a directory");
  }
  if (options.run_proxy && options.has_proxy_credentials()) {
    settings.proxy = command_for(supervisor::Role::kProxy, arguments);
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

// Everything that `minion run` holds, in the order in which it is acquired.
class RunningMinion {
 public:
  // `parent` is set if this process is a daemon.
  Result<> open(const RunOptions& options, const Supervisor::Settings& settings, Fd parent);
  int run() {
    const StallDetector stalls(loop_);
    return supervisor_->run();
  }

 private:
  Result<> open_daemon_output(const logrotate::Policy& logs, Fd parent);
  void on_milestone(Supervisor::Milestone milestone);
  Json describe() const;

  Loop loop_;
  TimePoint started_at_ = Clock::now();
  std::string root_dir_;
  supervisor::ServiceManager service_manager_{loop_};
  Fd lock_;
  std::optional<supervisor::DaemonOutput> daemon_output_;
  std::unique_ptr<Supervisor> supervisor_;
  supervisor::PidFile pid_file_;
  std::unique_ptr<status::Server> status_;
};

Result<> RunningMinion::open(const RunOptions& options, const Supervisor::Settings& settings,
                             Fd parent) {
  root_dir_ = settings.root_dir;
  auto lock = supervisor::lock_root_directory(root_dir_);
  if (!lock) return fail(lock.error());
  lock_ = std::move(*lock);

  if (parent) {
    if (auto opened = open_daemon_output(settings.logs, std::move(parent)); !opened) return opened;
  }
  auto opened = Supervisor::open(loop_, settings, [this](auto reached) { on_milestone(reached); });
  if (!opened) return fail(opened.error());
  supervisor_ = std::move(*opened);

  if (!options.pid_file.empty()) {
    if (auto written = pid_file_.write(options.pid_file); !written) {
      return fail(written.error(), "--pid-file");
    }
  }
  auto server =
      status::Server::open(loop_, options.node().runtime_dir, [this] { return describe(); });
  if (!server) return fail(server.error());
  status_ = std::move(*server);
  return {};
}

Result<> RunningMinion::open_daemon_output(const logrotate::Policy& logs, Fd parent) {
  auto writer = logrotate::Writer::open(supervisor::log_path(root_dir_, "minion"), logs);
  if (!writer) return fail(writer.error());
  auto messages = supervisor::open_pipe();
  if (!messages) return fail(messages.error());
  daemon_output_.emplace(loop_, std::move(parent), std::move(*messages), std::move(*writer));
  return {};
}

void RunningMinion::on_milestone(Supervisor::Milestone milestone) {
  switch (milestone) {
    case Supervisor::Milestone::kReady:
      if (daemon_output_) daemon_output_->detach();
      log::info("minion {} is running{}; its logs are in {}", version(),
                supervisor_->supervision().children().size() > 1 ? "" : " without a proxy",
                root_dir_);
      return service_manager_.ready();
    case Supervisor::Milestone::kReloading: return service_manager_.reloading();
    case Supervisor::Milestone::kReloaded: return service_manager_.ready();
    case Supervisor::Milestone::kStopping: return service_manager_.stopping();
  }
}

Json RunningMinion::describe() const {
  status::SupervisorSnapshot snapshot{.pid = getpid(),
                                      .root_dir = root_dir_,
                                      .under_mesos = under_mesos(),
                                      .started_at = started_at_,
                                      .stopping = supervisor_->supervision().ending()};
  for (const supervisor::Child& child : supervisor_->supervision().children()) {
    snapshot.children.push_back({child, supervisor_->info(child.role)});
  }
  return encode(status::describe(snapshot, Clock::now()));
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
  if (!options.path_override.empty()) setenv("PATH", options.path_override.c_str(), 1);
  auto parent = options.daemonize ? supervisor::fork_daemon() : Fd();
  if (!parent) return cannot_run(parent.error());

  RunningMinion minion;
  const auto opened = minion.open(options, *settings, std::move(*parent));
  if (!opened) return cannot_run(opened.error());
  lower_oom_score();
  return minion.run();
}

}  // namespace minion
