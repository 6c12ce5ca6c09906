// What a source on disk holds at one moment.
#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"
#include "static-pods/manifest.h"

namespace minion::static_pods {

struct Snapshot {
  Files files;
  // An error for each file that is there but could not be read, and warnings.
  std::vector<Problem> problems;
  FileNames being_written;   // Some process has these open for writing.
  bool single_file = false;  // The source is neither a directory nor an archive.
};

// Never waits on a pipe or a device, and reads no further than the limits.
Result<Snapshot> take_snapshot(const std::string& path);

}  // namespace minion::static_pods
