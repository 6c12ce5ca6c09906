// The node's share of the paths at which a driver stages and publishes. Each function is for the
// runtime's mount namespace, and takes a path of the host's. None of them removes anything
// recursively, or asks anything of a mounted file system.
#pragma once

#include "executor/volumes/manager/mount_record.h"

namespace minion::executor::csi {

// Makes the directory, unless it exists or something is mounted there.
Result<> make_target_directory(const std::string& path);

// For when the driver says that it has published the volume at `path`. It fails if a pod's data
// would not reach the volume. Of the state it sets only what the path tells.
Result<MountState> examine_published(const std::string& path, const MountRecord& record);

// Removes the path, and up to `parents` empty directories above it. It fails while anything is
// mounted there, and leaves a directory that has files.
Result<> remove_target(const std::string& path, int parents);

}  // namespace minion::executor::csi
