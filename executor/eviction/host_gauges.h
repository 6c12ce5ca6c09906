// What eviction reads from the host's kernel, and the one thing that it does there. Tests replace
// it. Only identify() and file_creations() may block.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/units.h"
#include "executor/eviction/file_creations.h"

namespace minion::executor::eviction {

struct Supply {
  std::int64_t capacity = 0;
  std::int64_t available = 0;
};

struct FileSystemSupply {
  Supply bytes;
  Supply inodes;                // Its capacity is zero where there is no fixed number.
  std::int64_t used_bytes = 0;  // What is kept free for root is neither used nor available.
};

struct FileSystemIdentity {
  dev_t device = 0;
  std::string path;       // The path that was asked about, or its nearest parent that exists.
  bool is_whole = false;  // All of the file system is mounted at that path.
  bool is_local = true;   // It is on a disk of this host or in its memory, so statvfs cannot hang.
  bool counts_writes = true;  // What a process writes there shows in its I/O to disks.
};

std::optional<FileSystemIdentity> identify_file_system(const std::string& path);

class HostGauges {
 public:
  virtual ~HostGauges() = default;

  // Of a cgroup, or with no path of the machine. Each gives nothing for a cgroup with no limit.
  // Cache that the kernel can drop counts as available.
  virtual std::optional<Supply> memory(const std::string& cgroup) const = 0;
  virtual std::optional<Supply> pids(const std::string& cgroup) const = 0;
  virtual std::optional<Bytes> resident_memory(const std::string& cgroup) const = 0;

  virtual std::optional<FileSystemIdentity> identify(const std::string& path) const = 0;
  virtual std::optional<FileSystemSupply> file_system(const std::string& path) const = 0;
  // On the file system of `path`, by cgroup. See sample_file_creations().
  virtual Result<FileCreations> file_creations(const std::string& path, Duration longest) const = 0;
  // A directory of the Mesos agent's, or nothing.
  virtual std::string agent_dir() const = 0;

  virtual std::vector<pid_t> processes(const std::string& cgroup) const = 0;
  virtual void kill_all(const std::string& cgroup) = 0;
};

std::shared_ptr<HostGauges> open_host_gauges();

}  // namespace minion::executor::eviction
