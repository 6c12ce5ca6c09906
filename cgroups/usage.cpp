#include "cgroups/usage.h"

#include <algorithm>

#include "cgroups/control_file.h"
#include "cgroups/stats.h"
#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::cgroups {
namespace {

// The last is "", the root, which has limits if it is that of a cgroup namespace.
std::vector<std::string> with_ancestors(std::string cgroup) {
  std::vector<std::string> all{cgroup};
  for (auto slash = cgroup.rfind('/'); slash != std::string::npos; slash = cgroup.rfind('/')) {
    all.push_back(cgroup.erase(slash));
  }
  return all;
}

}  // namespace

std::optional<MemoryUse> read_memory(const Layout& layout, const std::string& cgroup) {
  const bool v2 = layout.v2();
  const auto charged =
      ControlFile(layout, cgroup, v2 ? "memory.current" : "memory.usage_in_bytes").number();
  if (!charged) return std::nullopt;
  const ControlFile stat(layout, cgroup, "memory.stat");
  const auto field = [&](std::string_view on_v1, std::string_view on_v2) {
    return stat.field(v2 ? on_v2 : on_v1).value_or(0);
  };
  const std::int64_t working_set = *charged - field("total_inactive_file", "inactive_file");
  const std::int64_t unsorted =
      v2 ? 0 : ControlFile(layout, cgroup, "memory.kmem.usage_in_bytes").number().value_or(0);
  const std::int64_t resident = working_set - field("total_active_file", "active_file") -
                                stat.field("slab_reclaimable").value_or(0) - unsorted;
  return MemoryUse{Bytes(std::max<std::int64_t>(working_set, 0)),
                   Bytes(std::max<std::int64_t>(resident, 0)), Bytes(unsorted)};
}

std::int64_t count_tasks(const Layout& layout, const std::string& cgroup) {
  return ControlFile(layout, cgroup, "pids.current").number().value_or(0);
}

Usage read_usage(const Layout& layout, const std::string& cgroup) {
  Usage usage;
  if (const auto memory = read_memory(layout, cgroup)) usage.memory = memory->working_set;
  usage.memory_limit = read_memory_limit(layout, cgroup);
  if (const auto cpu = read_cpu_stats(layout, cgroup)) usage.cpu = cpu->total;
  usage.cpu_limit = read_cpu_limit(layout, cgroup);
  return usage;
}

std::optional<Bytes> read_memory_limit(const Layout& layout, const std::string& cgroup) {
  const auto read = [&](std::string_view name) {
    return ControlFile(layout, cgroup, name).number().value_or(INT64_MAX);
  };
  const std::int64_t limit = layout.v2() ? std::min(read("memory.max"), read("memory.high"))
                                         : read("memory.limit_in_bytes");
  // v1 spells "no limit" as the largest multiple of a page.
  return limit < INT64_MAX / 2 ? std::optional(Bytes(limit)) : std::nullopt;
}

std::optional<Millicpu> read_cpu_limit(const Layout& layout, const std::string& cgroup) {
  const bool v2 = layout.v2();
  const ControlFile file(layout, cgroup, v2 ? "cpu.max" : "cpu.cfs_quota_us");
  const std::int64_t quota = file.number().value_or(0);
  if (quota <= 0) return std::nullopt;
  const auto period =
      v2 ? file.number(1) : ControlFile(layout, cgroup, "cpu.cfs_period_us").number();
  if (!period || *period <= 0) return std::nullopt;
  return Millicpu(quota * 1000 / *period);
}

std::optional<Millicpu> least_cpu_limit(const Layout& layout, const std::string& cgroup) {
  std::optional<Millicpu> least;
  for (const std::string& each : with_ancestors(cgroup)) {
    const auto limit = read_cpu_limit(layout, each);
    if (limit && (!least || *limit < *least)) least = limit;
  }
  return least;
}

std::int64_t pid_capacity(const Layout& layout, const std::string& cgroup) {
  std::int64_t least = 1 << 22;  // The most that Linux allows.
  for (const char* file : {"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"}) {
    least = std::min(least, parse_integer(trim(read_file(file).value_or(""))).value_or(least));
  }
  for (const std::string& each : with_ancestors(cgroup)) {
    least = std::min(least, ControlFile(layout, each, "pids.max").number().value_or(least));
  }
  return least;
}

std::int64_t count_oom_kills(const Layout& layout, const std::string& cgroup) {
  const ControlFile events(layout, cgroup, layout.v2() ? "memory.events" : "memory.oom_control");
  return events.field("oom_kill").value_or(0);
}

bool exceeds_limit(const Layout& layout, const std::string& cgroup, Bytes limit) {
  if (ControlFile(layout, cgroup, "memory.current").number().value_or(0) <= limit.count)
    return false;
  return read_memory(layout, cgroup).value_or(MemoryUse()).resident > limit;
}

}  // namespace minion::cgroups
