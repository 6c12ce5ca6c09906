// Starting, signalling and reaping processes, as an init does.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "common/base/files.h"
#include "common/base/flags.h"
#include "minion/supervisor/supervision.h"

namespace minion::supervisor {

struct Command {
  std::string program;
  Arguments arguments;  // With the program's name first.
  std::string path;     // The child's PATH, in place of this process's.
  int handover = -1;    // A file that the child gets; see common/contract/handover.h.
};

struct Pipe {
  Fd reader;
  Fd writer;
};
Result<Pipe> open_pipe();

struct Spawned {
  pid_t pid = 0;
  Fd report_channel;
};

// The child leads a process group of its own, writes both streams to `output`, and is killed if
// this process dies. Those signals that a child handles start blocked, so none can come too early.
Result<Spawned> spawn(const Command& command, int output);

// Execs the program with its arguments, and returns only if that fails.
Error replace_process(const Command& command);

// Whether this process has a child or an adopted orphan, even one that is yet to be reaped.
bool has_children();

// Reaps every child and adopted orphan that has ended. While `on_exit` runs the process is still a
// zombie, so neither its pid nor its group's can belong to anyone else yet.
void reap(const std::function<void(pid_t, Exit)>& on_exit);

}  // namespace minion::supervisor
