// A container's limits, in the kernel's units and under the names that each version gives them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cgroups/layout.h"
#include "common/base/time.h"
#include "common/base/units.h"

namespace minion::cgroups {

constexpr std::chrono::microseconds kCpuPeriod = 100ms;

// Both convert as a kubelet does.
std::int64_t cpu_shares(Millicpu request);
std::chrono::microseconds cpu_quota(Millicpu limit);

// What the kernel does to a cgroup that needs more memory than it may have.
enum class OverMemory {
  kKill,
  kThrottle,  // Only on v2. It counts no OOM, and leaves the killing to a MemoryGuard.
};

struct Limits {
  Millicpu cpu_request;
  std::optional<Millicpu> cpu;
  std::optional<Bytes> memory;
  OverMemory over_memory = OverMemory::kKill;
  bool dies_as_one = true;  // On v2, whether an OOM kill takes all of its processes.
};

struct Setting {
  std::string file;
  std::string value;
  bool optional = false;  // Some kernels lack the file.

  bool operator==(const Setting&) const = default;
};

// In the order in which they must be written. Memory comes first, since only that is ever refused
// for what is in use.
std::vector<Setting> settings_for(Version version, const Limits& limits);

}  // namespace minion::cgroups
