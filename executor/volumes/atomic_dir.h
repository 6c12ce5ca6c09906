// A directory whose files all change at once, laid out as programs on Kubernetes expect:
//
//   NAME -> ..data/NAME        ..data -> ..GENERATION        ..GENERATION/NAME
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/base/result.h"

namespace minion::executor {

struct FileContents {
  std::string bytes;
  int mode = 0644;
  std::optional<std::int64_t> owner;
};
using FileSet = std::map<std::string, FileContents>;  // By clean, relative path.

// Changes nothing if the directory already holds exactly these. Mends what a killed call left.
// An fsGroup may read every file.
Result<> write_atomic_dir(const std::string& directory, const FileSet& files,
                          std::optional<std::int64_t> group = {});

// Makes a directory or a file at a clean, relative path, which later writes leave in place.
Result<> make_mount_point_in_atomic_dir(const std::string& directory, const std::string& path,
                                        bool for_directory);

}  // namespace minion::executor
