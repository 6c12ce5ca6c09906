// Whether the machine is short of memory, disk or process ids, by a kubelet's default thresholds.
#pragma once

#include <string>

namespace minion::executor {

struct Pressure {
  bool memory = false;
  bool disk = false;
  bool pids = false;
};

// The disk is the one that holds `root_dir`.
Pressure measure_pressure(const std::string& root_dir);

}  // namespace minion::executor
