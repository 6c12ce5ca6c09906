// On v2 access to devices is decided by BPF programs that are attached to a cgroup, so a process
// that leaves the cgroup leaves them behind.
#pragma once

#include <string>

#include "common/base/result.h"

namespace minion::cgroups {

// Attaches to one cgroup every filter that is in force in another. Both are given as directories.
// It may be repeated.
Result<> copy_device_filters(const std::string& from, const std::string& to);

}  // namespace minion::cgroups
