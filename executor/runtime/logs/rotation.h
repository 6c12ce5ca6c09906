// Rotates a container's log as a kubelet does. It blocks.
//
// ATTEMPT.log becomes ATTEMPT.log.20260102-030405. That file stays plain until the next rotation,
// so that a shipper can finish it, and is then replaced by one with .gz added.
#pragma once

#include <string>
#include <vector>

#include "common/base/time.h"
#include "executor/runtime/logs/directory.h"

namespace minion::executor {

// The names, oldest first.
Result<std::vector<std::string>> list_rotated_logs(const LogDirectory& directory,
                                                   const std::string& name);

// Leaves room among `max_files` for a new file, which it does not make. It gives false, and does
// nothing, if the log has been rotated in this second already.
Result<bool> rotate_log(const LogDirectory& directory, const std::string& name, int max_files,
                        WallTime now);

// The page cache of a file is charged to the cgroup that wrote it, and cannot be reclaimed while it
// is dirty. Called whenever a file has grown by some hundred KiB, this keeps the cache to twice
// that: it drops what the last call sent to the disk, and sends the rest.
void release_page_cache(const Fd& file);

}  // namespace minion::executor
