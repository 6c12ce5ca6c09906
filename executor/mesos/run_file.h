// ROOT/run.json: which Mesos container the root directory's tasks and static pods belong to, and
// whether that one is shutting down. It matters when --root-dir is not the sandbox.
#pragma once

#include <optional>
#include <string>

#include "common/base/time.h"

namespace minion::executor {

struct RunFile {
  std::string sandbox;
  std::optional<WallTime> shutdown_began;
};

// Returns what an earlier executor of this Mesos sandbox has noted. If the root directory was
// another sandbox's, it removes that one's tasks, static pods and node name.
Result<RunFile> claim_root_dir(const std::string& root_dir, const std::string& sandbox);

Result<> write_run_file(const std::string& root_dir, const RunFile& run);

}  // namespace minion::executor
