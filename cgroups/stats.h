// All that monitoring wants to know of a cgroup, alike on v1 and v2. Each figure means what it
// means to cAdvisor, and is zero where the kernel does not keep it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "cgroups/layout.h"
#include "common/base/time.h"
#include "common/base/units.h"

namespace minion::cgroups {

struct CpuStats {
  Duration total{};
  Duration user{};
  Duration system{};
};

struct MemoryStats {
  Bytes usage;
  Bytes working_set;
  Bytes rss;
  Bytes cache;  // It includes the files of a tmpfs.
  Bytes mapped_file;
  Bytes swap;
  std::int64_t page_faults = 0;
  std::int64_t major_page_faults = 0;
  std::optional<Bytes> limit;
};

// Each gives nothing for a cgroup that does not exist.
std::optional<CpuStats> read_cpu_stats(const Layout& layout, const std::string& cgroup);
std::optional<MemoryStats> read_memory_stats(const Layout& layout, const std::string& cgroup);

// What the cgroup is allowed, and how it has fared against that.
struct LimitStats {
  std::int64_t cpu_shares = 0;
  std::chrono::microseconds cpu_period{};
  std::optional<std::chrono::microseconds> cpu_quota;
  std::int64_t periods = 0;
  std::int64_t throttled_periods = 0;
  Duration throttled{};

  Bytes peak_memory;
  Bytes memory_reservation;
  Bytes swap_limit;  // On v1, of memory and swap together.
  std::int64_t memory_limit_hits = 0;
  std::int64_t oom_kills = 0;

  std::int64_t processes = 0;  // Only those that are directly in it.
  std::int64_t threads = 0;
  std::int64_t thread_limit = 0;
};

LimitStats read_limit_stats(const Layout& layout, const std::string& cgroup);

struct BlockIo {
  dev_t device = 0;
  std::int64_t reads = 0;
  std::int64_t writes = 0;
  Bytes read;
  Bytes written;

  bool operator==(const BlockIo&) const = default;
};

// For each device that the cgroup has read or written.
std::vector<BlockIo> read_block_io(const Layout& layout, const std::string& cgroup);

}  // namespace minion::cgroups
