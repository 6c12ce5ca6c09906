// What a long-running part of `minion` (the executor, the proxy) offers to the command that runs
// it. The command owns the signals and the link to the supervisor.
#pragma once

#include <functional>

#include "common/contract/report.h"

namespace minion {

class Daemon {
 public:
  // Called once, when the daemon has ended, with the process's exit code (see base/process.h).
  using OnExit = std::function<void(int exit_code)>;

  virtual ~Daemon() = default;

  virtual contract::DaemonReport report() const = 0;

  // Reads again whatever it was configured from.
  virtual void reload() = 0;

  // Begins an orderly end.
  virtual void stop() = 0;
};

}  // namespace minion
