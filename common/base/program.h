// Runs helper programs, such as nft and iptables: Boost.Process behind a header that is cheap to
// include. Cancelling a task kills its program.
#pragma once

#include <string>
#include <vector>

#include "common/base/task.h"

namespace minion {

struct Invocation {
  // The first word is an absolute path, or is looked for on PATH and in the sbin directories.
  std::vector<std::string> command;
  std::string input;
  bool inherits_environment = true;
  std::vector<std::string> variables;  // Each is "NAME=VALUE", and wins over an inherited one.
  bool keeps_output = false;
  Duration timeout = 2min;
  // A mount namespace to run in. The program is still looked for in this process's own.
  std::shared_ptr<const Fd> mount_namespace;
};

struct ProgramExit {
  int code = 0;
  std::string first_line;  // Of what the program printed, made printable.
  // With `keeps_output`, the first MiB of its standard output. `first_line` is then of its errors.
  std::string output;
  std::string messages;  // The first 16 KiB of the text that `first_line` comes from, as it is.
};

// Fails if the program cannot start, is ended by a signal, or runs out of time. If the program is
// not installed, the error is ENOENT.
Task<Result<ProgramExit>> run_to_exit(Loop& loop, Invocation invocation);

// Also fails, with the program's first line, unless the exit code is 0.
Task<Result<>> run_program(Loop& loop, std::vector<std::string> command, std::string input = "");

}  // namespace minion
