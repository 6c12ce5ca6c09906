// What a long-running part of `minion` (the executor, the proxy) offers to the command that hosts
// it. The command owns the signals and the link to the supervisor.
#pragma once

#include <functional>

#include "common/base/json.h"

namespace minion {

class Daemon {
 public:
  // Called once, when the daemon has ended, with the process's exit code (see process.h).
  using OnExit = std::function<void(int exit_code)>;

  virtual ~Daemon() = default;

  // This part's share of `minion status --json`. Every report has "problems": sentences, each
  // naming something that is wrong and its remedy.
  virtual Json report() const = 0;

  // Reads again whatever it was configured from.
  virtual void reload() = 0;

  // Begins an orderly end.
  virtual void stop() = 0;
};

}  // namespace minion
