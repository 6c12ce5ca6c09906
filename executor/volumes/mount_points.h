// Fits one container's mounts together.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "executor/runtime/types.h"

namespace minion::executor {

// Of the mounts at one path, keeps the one that would cover the others: the last, except that a
// file cannot cover a directory. A runtime may refuse to be given more than one.
std::vector<Mount> uncovered_mounts(const std::vector<Mount>& mounts);

// Makes a mount point for each mount that lies directly inside one of `atomic_dirs`. The runtime
// cannot, since those are read-only by the time that it needs one.
Result<> make_nested_mount_points(const std::vector<Mount>& mounts,
                                  const std::set<std::string>& atomic_dirs);

}  // namespace minion::executor
