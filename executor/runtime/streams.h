// What flows to and from a container: its log, its standard streams, and those of a command in it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/task.h"
#include "executor/runtime/types.h"

namespace minion::executor {

struct LogQuery {
  bool follow = false;
  bool timestamps = false;
  std::optional<std::int64_t> tail;
  std::optional<WallTime> since;
};

class LogReader {
 public:
  virtual ~LogReader() = default;

  // Returns some of what the container wrote, or an empty string at the end.
  virtual Task<Result<std::string>> read() = 0;
};

// A process's output is always connected. To attach, `tty` must be as the container was made.
struct StdioOptions {
  bool input = false;
  bool tty = false;
};

struct TerminalSize {
  int columns = 0;
  int rows = 0;

  bool operator==(const TerminalSize&) const = default;
};

struct ProcessOutput {
  bool is_stderr = false;
  std::string bytes;  // Never empty.
};

// A command in a container, or the container's main process. Destroying this ends neither.
class Process {
 public:
  virtual ~Process() = default;

  // Starts the command, or attaches to the container. The next four need this to have succeeded.
  virtual Task<Result<>> connect() = 0;
  // Returns some output, or none at its end.
  virtual Task<Result<std::vector<ProcessOutput>>> read() = 0;
  virtual Task<Result<>> write(std::string input) = 0;
  virtual void close_input() = 0;
  virtual void disconnect() = 0;

  virtual Task<Result<>> resize(TerminalSize size) = 0;
  // For when the output has ended. It is zero for a container's main process.
  virtual Task<Result<int>> exit_code() = 0;
  // Tells a command on a terminal that its user has left. The caller must limit the wait.
  virtual Task<> hang_up() = 0;
};

class Streams {
 public:
  virtual ~Streams() = default;

  // It may fail with kNotFound. `tty` must be as the container was made.
  virtual Task<Result<std::unique_ptr<LogReader>>> logs(ContainerId id, LogQuery query,
                                                        bool tty) = 0;

  // Neither does anything to the container before Process::connect().
  virtual Task<Result<std::unique_ptr<Process>>> exec(ContainerId id,
                                                      std::vector<std::string> command,
                                                      StdioOptions stdio) = 0;
  virtual Task<Result<std::unique_ptr<Process>>> attach(ContainerId id, StdioOptions stdio) = 0;
};

// Returns at most `bytes` from the end of the log's last `lines`.
Task<Result<std::string>> read_log_tail(Streams& streams, ContainerId id, bool tty, int lines,
                                        std::size_t bytes);

}  // namespace minion::executor
