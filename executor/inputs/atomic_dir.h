// A directory whose files all change at once, laid out as programs on Kubernetes expect:
//
//   NAME -> ..data/NAME        ..data -> ..GENERATION        ..GENERATION/NAME
#pragma once

#include <map>
#include <string>

#include "common/base/result.h"

namespace minion::executor {

struct FileContents {
  std::string bytes;
  int mode = 0644;
};
using FileSet = std::map<std::string, FileContents>;  // By relative path.

// Changes nothing if the directory already holds exactly these. Mends what a killed call left.
Result<> write_atomic_dir(const std::string& directory, const FileSet& files);

}  // namespace minion::executor
