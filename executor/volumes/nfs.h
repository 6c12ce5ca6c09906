// NFS volumes, which the host's own mount program mounts.
#pragma once

#include "executor/volumes/manager/mounter.h"

namespace minion::executor {

std::unique_ptr<Mounter> make_nfs_mounter(const MountContext& context);

// The command that mounts the request's volume at `point`. No I/O.
Result<std::vector<std::string>> nfs_mount_command(const MountRequest& request,
                                                   const std::string& point);

}  // namespace minion::executor
