// --daemonize and --pid-file, for hosts without systemd.
#pragma once

#include <string>

#include "logrotate/recorder.h"
#include "minion/supervisor/processes.h"

namespace minion::supervisor {

// Forks, so call it before there is a Loop. Only the daemon returns, with a pipe to its parent for
// DaemonOutput. The parent waits, and exits with 0 once the daemon is detached, or with the
// daemon's own code if that ends first.
Result<Fd> fork_daemon();

// Until it is detached, a daemon's messages still reach whoever started it.
class DaemonOutput {
 public:
  DaemonOutput(Loop& loop, Fd parent, Pipe messages, logrotate::Writer log);
  ~DaemonOutput() { recorder_.finish(); }

  // Sends this process's output to the log from now on, and lets the parent exit.
  void detach();

 private:
  Fd parent_;
  Pipe messages_;
  logrotate::Recorder recorder_;
};

class PidFile {
 public:
  PidFile() = default;
  PidFile(const PidFile&) = delete;
  ~PidFile();

  Result<> write(const std::string& path);

 private:
  std::string path_;
};

}  // namespace minion::supervisor
