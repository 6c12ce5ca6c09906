// Works out a minion's status, and its problems, from what its supervisor knows.
#pragma once

#include "minion/status/instance.h"
#include "minion/supervisor/child_process.h"

namespace minion::status {

struct ChildSnapshot {
  supervisor::Child child;
  supervisor::ChildInfo info;
};

struct SupervisorSnapshot {
  pid_t pid = 0;
  std::string root_dir;
  bool under_mesos = false;
  TimePoint started_at;
  bool stopping = false;
  bool suspended = false;  // For an upgrade.
  std::vector<ChildSnapshot> children;
};

Instance describe(const SupervisorSnapshot& snapshot, TimePoint now);

}  // namespace minion::status
