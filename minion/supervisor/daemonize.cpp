#include "minion/supervisor/daemonize.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/base/process.h"

namespace minion::supervisor {
namespace {

int wait_for_daemon(pid_t daemon, const Fd& signal) {
  char detached = 0;
  if (read(signal.get(), &detached, 1) == 1) return 0;
  int status = 0;
  if (waitpid(daemon, &status, 0) != daemon) return kExitFailure;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string pid_line() {
  return fmt::format("{}\n", getpid());
}

}  // namespace

Result<Fd> fork_daemon() {
  // A daemon that kept its caller's pipes or locks would hold them for ever.
  close_range(STDERR_FILENO + 1, ~0U, 0);
  std::signal(SIGCHLD, SIG_DFL);
  auto signal = open_pipe();
  if (!signal) return fail(signal.error());
  const pid_t daemon = fork();
  if (daemon < 0) return fail_errno("cannot start a process");
  if (daemon > 0) {
    signal->writer.reset();
    _exit(wait_for_daemon(daemon, signal->reader));
  }
  setsid();
  return std::move(signal->writer);
}

DaemonOutput::DaemonOutput(Loop& loop, Fd parent, Pipe messages, logrotate::Writer log)
    : parent_(std::move(parent)),
      messages_(std::move(messages)),
      recorder_(loop, messages_.reader.get(), std::move(log)) {}

void DaemonOutput::detach() {
  // This process is also the pipe's reader, so it must never wait to write.
  fcntl(messages_.writer.get(), F_SETFL, O_NONBLOCK);
  dup2(messages_.writer.get(), STDOUT_FILENO);
  dup2(messages_.writer.get(), STDERR_FILENO);
  if (const auto null = open_file("/dev/null", O_RDONLY)) dup2(null->get(), STDIN_FILENO);
  // The parent may have been interrupted, and the daemon runs on regardless.
  (void)write_all(parent_.get(), "\n");
  parent_.reset();
}

Result<> PidFile::write(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    return fail("{} is not a regular file", path);
  }
  auto written = replace_file(path, pid_line(), 0644);
  if (written) path_ = path;
  return written;
}

PidFile::~PidFile() {
  // Another minion may have been given the same path since.
  if (!path_.empty() && read_file(path_).value_or("") == pid_line()) unlink(path_.c_str());
}

}  // namespace minion::supervisor
