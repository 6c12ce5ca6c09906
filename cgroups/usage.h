// What a cgroup and those beneath it use. Whatever cannot be read is absent, or counts as zero.
#pragma once

#include <optional>
#include <string>

#include "cgroups/layout.h"
#include "common/base/time.h"
#include "common/base/units.h"

namespace minion::cgroups {

struct Usage {
  std::optional<Bytes> memory;  // The working set: all but the cache that is first to be dropped.
  std::optional<Bytes> memory_limit;
  std::optional<Duration> cpu;
  std::optional<Millicpu> cpu_limit;
};

Usage read_usage(const Layout& layout, const std::string& cgroup);

struct MemoryUse {
  Bytes working_set;  // All but the cache that is first to be dropped.
  Bytes resident;     // What the kernel cannot take back.
  // On v1, the kernel's own memory. It is not in `resident`, since v1 does not say how much of it
  // is cache. After a walk over many files nearly all is, and for the files of a tmpfs none.
  Bytes unsorted;
};

std::optional<MemoryUse> read_memory(const Layout& layout, const std::string& cgroup);

// Its processes and threads.
std::int64_t count_tasks(const Layout& layout, const std::string& cgroup);

// On v2 the lower of memory.max and memory.high.
std::optional<Bytes> read_memory_limit(const Layout& layout, const std::string& cgroup);
std::optional<Millicpu> read_cpu_limit(const Layout& layout, const std::string& cgroup);

// The least limit of the cgroup and its ancestors.
std::optional<Millicpu> least_cpu_limit(const Layout& layout, const std::string& cgroup);

// How many processes and threads the kernel allows, in the cgroup or on the whole host.
std::int64_t pid_capacity(const Layout& layout, const std::string& cgroup);

// How many of its processes the kernel has killed for want of memory.
std::int64_t count_oom_kills(const Layout& layout, const std::string& cgroup);

// On v2: whether it is over `limit` by memory that the kernel cannot take back.
bool exceeds_limit(const Layout& layout, const std::string& cgroup, Bytes limit);

}  // namespace minion::cgroups
