// What the node, its pods and their containers use, in plain values. No I/O.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cgroups/stats.h"
#include "common/kube/meta.h"

namespace minion::executor::stats {

// One reading of a cgroup, or of the whole machine.
struct Sample {
  std::string cgroup;  // Empty for a pod that has none.
  WallTime at;
  WallTime started;
  cgroups::CpuStats cpu;
  std::int64_t nanocores = 0;
  cgroups::MemoryStats memory;
  std::optional<cgroups::LimitStats> limits;
  std::vector<cgroups::BlockIo> block_io;

  // Adds the other's use of CPU and memory.
  void add(const Sample& other);
};

// Measures a CPU rate from one sample to the next.
class CpuRate {
 public:
  // The first rate is the average since the start. Within a second of the last one it repeats that.
  std::int64_t nanocores(const Sample& sample);

 private:
  std::optional<WallTime> at_;
  Duration used_{};
  std::int64_t nanocores_ = 0;
};

// A file system. Its `used` figures may be those of one directory in it.
struct FsStats {
  WallTime at;
  dev_t device = 0;
  Bytes capacity;
  Bytes available;
  Bytes used;
  std::int64_t inodes = 0;
  std::int64_t inodes_free = 0;
  std::int64_t inodes_used = 0;
};

struct InterfaceStats {
  struct Direction {
    std::int64_t bytes = 0;
    std::int64_t packets = 0;
    std::int64_t errors = 0;
    std::int64_t dropped = 0;
  };
  std::string name;
  Direction received;
  Direction transmitted;
};

struct ContainerStats {
  std::string name;  // Empty for a pod's sandbox.
  std::string id;
  std::string image;
  Sample sample;
  std::optional<FsStats> rootfs;
  std::optional<FsStats> logs;

  bool is_sandbox() const { return name.empty(); }
};

struct VolumeStats {
  std::string name;
  std::string claim;  // Empty for any other kind of volume.
  FsStats fs;
};

struct PodReference {
  std::string ns;
  std::string name;
  kube::Uid uid;
};

struct PodStats {
  PodReference pod;
  // A newer pod has its name. Prometheus refuses a repeated series, so it is left out wherever the
  // labels would not tell the two apart.
  bool superseded = false;
  Sample total;
  std::vector<ContainerStats> containers;  // Those that run.
  std::vector<ContainerStats> oom_killed;  // Their samples have only the cgroup.
  std::vector<InterfaceStats> network;
  std::vector<VolumeStats> volumes;
  std::optional<FsStats> ephemeral_storage;
};

// By the claim's namespace and name.
using ClaimStats = std::map<std::pair<std::string, std::string>, FsStats>;

struct MachineStats {
  Sample sample;
  std::int64_t cores = 0;
  Bytes swap_capacity;
};

struct NodeStats {
  std::string name;
  std::string machine_id;
  std::string boot_id;
  std::optional<MachineStats> machine;
  std::vector<InterfaceStats> network;
  std::optional<FsStats> fs;        // The one that holds the pods' directories.
  std::optional<FsStats> image_fs;  // The one that holds the images and the writable layers.
  std::optional<Bytes> images;      // The sum of their sizes.
  std::map<dev_t, std::string> device_names;
  struct Pids {
    std::int64_t limit = 0;
    std::int64_t used = 0;
  };
  std::optional<Pids> pids;
  std::vector<PodStats> pods;
  bool complete = true;  // Whether the machine and each running container could be read.
};

inline double in_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace minion::executor::stats
