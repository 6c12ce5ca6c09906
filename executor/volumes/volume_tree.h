// Work inside a volume that a container may be changing at the same moment. Each step goes from one
// open directory to the next, so no link or rename can lead it out.
#pragma once

#include <cstdint>
#include <string>

#include "common/base/files.h"

namespace minion::executor {

// Opens a subPath with O_PATH. Links are followed while they stay within the volume, and what is
// missing is made as a directory with the volume's own mode.
Result<Fd> open_sub_path(const std::string& volume, const std::string& sub_path);

// The code of an error that leaves the volume usable: its file system does not let root change a
// file, as when it is read-only or an NFS server squashes root.
enum class GroupError { kRefused };

// Gives the tree to an fsGroup, and adds `bits` to every mode. The root is changed last, so with
// `trust_root` a root that is right means that all is. It goes on past a file that it may not
// change.
Result<> give_to_group(const std::string& volume, std::int64_t group, mode_t bits,
                       bool trust_root = false);

}  // namespace minion::executor
