// The kernel's /proc/PID/mountinfo.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace minion {

struct MountEntry {
  std::string root;  // The directory of the file system that is mounted. It is "/" for all of it.
  std::string mount_point;
  std::string type;
  std::vector<std::string> options;  // Of the file system, and not of this mount.
  bool is_shared = false;            // Mounts beneath it pass to its peers, and theirs to it.
};

// Of several on one mount point, the last is the one that is seen.
std::vector<MountEntry> parse_mountinfo(std::string_view text);

}  // namespace minion
