// One instance in `minion status --json`: the supervisor's own view, and its children's reports.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/base/json.h"
#include "minion/supervisor/supervision.h"
#include "minion/supervisor/worker.h"

namespace minion::status {

// Members may be added without changing it.
constexpr int kFormatVersion = 1;

struct Process {
  supervisor::Child child;
  supervisor::Observed observed;
};

struct Instance {
  pid_t pid = 0;
  std::string root_dir;
  bool under_mesos = false;
  TimePoint started_at;
  bool stopping = false;
  std::vector<Process> processes;
};

// For people, from a key of "connections".
std::string_view peer_name(std::string_view key);

Json describe(const Instance& instance, TimePoint now);

// Has the members that every instance has. The pid is 0 if it is not known.
Json describe_unreachable(pid_t pid, std::string_view reason);

}  // namespace minion::status
