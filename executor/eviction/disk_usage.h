// Measures what pods have on disk. It blocks, and it copes with a pod that changes its files
// meanwhile or has more than can be counted in time.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "common/kube/meta.h"

namespace minion::executor::eviction {

// A directory in which a pod can write.
struct Place {
  enum class Kind {
    kPodDir,  // Its hosts file and termination messages, and not its volumes.
    kEmptyDir,
    kLayer,  // A container's writable layer, or a volume that its image declares.
    kLog,
    kHostPath,  // It may be shared, and eviction does not free it.
  };
  enum class Extent { kWhole, kPart, kTooDeep };

  Kind kind = Kind::kPodDir;
  std::string name;  // Of the volume or the container.
  std::string path;  // Empty if the figures come from the runtime.
  bool running = false;

  dev_t device = 0;
  std::int64_t bytes = 0;
  std::int64_t inodes = 0;
  Extent extent = Extent::kWhole;
  bool counts_writes = true;  // See FileSystemIdentity.
};

constexpr std::size_t kMostLevelsMeasured = 128;

struct OpenFile {
  dev_t device = 0;
  std::int64_t bytes = 0;
  bool deleted = false;  // No directory shows it.
};

struct PodDiskUsage {
  std::vector<Place> places;
  std::vector<pid_t> processes;

  std::map<std::pair<dev_t, ino_t>, OpenFile> open_files;  // Those open for writing.
  // The processes' running totals: of what they wrote to anything, and of what is meant for a disk.
  std::int64_t written = 0;
  std::int64_t written_to_disk = 0;
};

using DiskUsage = std::map<kube::Uid, PodDiskUsage>;

// Fills in the figures for these places and processes. Small places are measured first, so one that
// takes longer than `allowed` leaves only itself with a lower bound. `layers` is the device that
// holds the containers' own files.
DiskUsage measure_disk_usage(DiskUsage pods, dev_t layers, Duration allowed);

}  // namespace minion::executor::eviction
