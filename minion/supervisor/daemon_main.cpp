#include "minion/supervisor/daemon_main.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>

#include "common/base/heap_trimmer.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/stall_detector.h"
#include "common/base/strings.h"
#include "minion/supervisor/report_channel.h"

namespace minion::supervisor {
namespace {

// Gives the supervisor's pid, if there is one. It also keeps the daemon's own children from
// inheriting the channel's descriptor and variable.
std::optional<pid_t> claim_report_channel() {
  const auto pid = parse_integer(environment_variable(kSupervisorPidVariable));
  unsetenv(kSupervisorPidVariable);
  if (pid != getppid() || fcntl(kReportDescriptor, F_SETFD, FD_CLOEXEC) != 0) return std::nullopt;
  return getppid();
}

// An idle daemon's report seldom changes, and to encode it would be much of what the daemon does.
class ReportEncoder {
 public:
  explicit ReportEncoder(const Daemon& daemon) : daemon_(daemon) {}

  std::string operator()() {
    contract::DaemonReport report = daemon_.report();
    if (report != last_) {
      encoded_ = encode(report).dump();
      last_ = std::move(report);
    }
    return encoded_;
  }

 private:
  const Daemon& daemon_;
  std::optional<contract::DaemonReport> last_;
  std::string encoded_;
};

}  // namespace

int run_daemon(Role role, const StartDaemon& start) {
  // Without this, ps and top would show a child as "exe".
  prctl(PR_SET_NAME, fmt::format("minion-{}", to_string(role)).c_str());
  const std::optional<pid_t> supervisor = claim_report_channel();

  Loop loop;
  std::unique_ptr<Daemon> daemon;
  std::optional<int> exit_code;
  bool stopping = false;
  const auto on_signal = [&](int signal, pid_t sender) {
    if (signal == SIGUSR1 || signal == SIGUSR2 || stopping) return;
    if (signal == SIGHUP) return daemon->reload();
    if (supervisor && sender != *supervisor) {
      // Under Mesos an orderly stop ends every pod. Someone who signals only this process does not
      // want that, so it just exits and is restarted.
      log::warning("exiting on SIG{} from process {}; pods are left running", sigabbrev_np(signal),
                   sender);
      _exit(128 + signal);
    }
    stopping = true;
    daemon->stop();
  };
  const SignalWatch signals(loop, {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}, on_signal);

  auto started = start(loop, [&](int code) {
    exit_code = code;
    loop.stop();
  });
  if (!started) {
    log::error("{}", started.error().message);
    return exit_code_for(started.error());
  }
  daemon = std::move(*started);

  std::optional<ReportSender> sender;
  if (supervisor) sender.emplace(loop, Fd(kReportDescriptor), 1s, ReportEncoder(*daemon));
  const StallDetector stalls(loop);
  HeapTrimmer trimmer(loop);
  while (!exit_code) loop.run();
  return *exit_code;
}

}  // namespace minion::supervisor
