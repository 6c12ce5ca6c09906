#include "minion/supervisor/processes.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "common/base/log.h"
#include "common/base/process.h"
#include "common/contract/handover.h"
#include "minion/supervisor/report_channel.h"

namespace minion::supervisor {
namespace {

constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;
constexpr int kHandoverDescriptor = kReportDescriptor + 1;

void arrange_descriptors(int output, int report_channel, int handover) {
  // It may have one of the numbers that are about to be taken.
  const int moved_handover = fcntl(handover, F_DUPFD, kHandoverDescriptor + 1);
  // An earlier child may have made the shared pipe non-blocking, and so lossy.
  fcntl(output, F_SETFL, 0);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(report_channel, kReportDescriptor);
  fcntl(kReportDescriptor, F_SETFD, 0);
  close(kHandoverDescriptor);
  if (moved_handover >= 0) {
    dup2(moved_handover, kHandoverDescriptor);
    setenv(contract::kHandoverVariable, std::to_string(kHandoverDescriptor).c_str(), 1);
  }
  close_range(kHandoverDescriptor + 1, ~0U, 0);
  close(STDIN_FILENO);
  if (open("/dev/null", O_RDONLY) < 0) open("/", O_RDONLY);
}

void arrange_signals() {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}) sigaddset(&blocked, signal);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
}

// The forked process may allocate: the only other thread is the stall detector's, and fork() leaves
// malloc usable.
[[noreturn]] void become_child(const Command& command, int output, int report_channel,
                               pid_t supervisor) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) _exit(kExitFailure);
  arrange_signals();
  arrange_descriptors(output, report_channel, command.handover);
  setenv(kSupervisorPidVariable, std::to_string(supervisor).c_str(), 1);
  if (!command.path.empty()) setenv("PATH", command.path.c_str(), 1);

  const Error error = replace_process(command);
  log::error("{}", error.message);
  _exit(error.is_errno(ENOENT) ? kExitNotFound : kExitCannotRun);
}

}  // namespace

Result<Pipe> open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Result<Spawned> spawn(const Command& command, int output) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno("cannot make a socket pair");
  }
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  const pid_t supervisor = getpid();
  const pid_t pid = fork();
  if (pid < 0) return fail_errno("cannot start a process");
  if (pid == 0) become_child(command, output, theirs.get(), supervisor);
  // Both sides do this, so that the group exists whichever of them runs first.
  setpgid(pid, pid);
  return Spawned{pid, std::move(ours)};
}

Error replace_process(const Command& command) {
  Arguments words = command.arguments;
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execv(command.program.c_str(), pointers.data());
  return fail_errno("cannot run {}", command.program).value();
}

bool has_children() {
  siginfo_t unused{};
  return waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

void reap(const std::function<void(pid_t, Exit)>& on_exit) {
  // Many deaths may have been announced by one SIGCHLD.
  for (;;) {
    siginfo_t death{};
    if (waitid(P_ALL, 0, &death, WEXITED | WNOHANG | WNOWAIT) != 0 || death.si_pid == 0) return;
    const int signal = death.si_code == CLD_EXITED ? 0 : death.si_status;
    on_exit(death.si_pid, {.code = signal != 0 ? 128 + signal : death.si_status, .signal = signal});
    waitpid(death.si_pid, nullptr, 0);
  }
}

}  // namespace minion::supervisor
