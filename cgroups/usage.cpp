#include "cgroups/usage.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::cgroups {
namespace {

// The text of one of a cgroup's files, whose name begins with its controller's.
class ControlFile {
 public:
  ControlFile(const Layout& layout, const std::string& cgroup, std::string_view name) {
    if (const Hierarchy* hierarchy = layout.find(name.substr(0, name.find('.')))) {
      text_ = read_file(fmt::format("{}{}/{}", hierarchy->mount_point, cgroup, name)).value_or("");
    }
  }

  // Gives nothing for "max".
  std::optional<std::int64_t> number(std::size_t index = 0) const {
    const auto words = split(trim(text_), ' ');
    return index < words.size() ? parse_integer(words[index]) : std::nullopt;
  }

  // For a file of "KEY NUMBER" lines.
  std::optional<std::int64_t> field(std::string_view key) const {
    for (const std::string& line : split(text_, '\n')) {
      const auto words = split(line, ' ');
      if (words.size() == 2 && words[0] == key) return parse_integer(words[1]);
    }
    return std::nullopt;
  }

 private:
  std::string text_;
};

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
  // v1 does not say how much of the kernel's memory is cache, which after a walk over many files
  // is nearly all of it. So there none of it counts.
  const std::int64_t kernel_cache =
      v2 ? stat.field("slab_reclaimable").value_or(0)
         : ControlFile(layout, cgroup, "memory.kmem.usage_in_bytes").number().value_or(0);
  const std::int64_t resident =
      working_set - field("total_active_file", "active_file") - kernel_cache;
  return MemoryUse{Bytes(*charged), Bytes(std::max<std::int64_t>(working_set, 0)),
                   Bytes(std::max<std::int64_t>(resident, 0))};
}

std::int64_t count_tasks(const Layout& layout, const std::string& cgroup) {
  return ControlFile(layout, cgroup, "pids.current").number().value_or(0);
}

Usage read_usage(const Layout& layout, const std::string& cgroup) {
  const bool v2 = layout.v2();
  const auto file = [&](std::string_view on_v1, std::string_view on_v2) {
    return ControlFile(layout, cgroup, v2 ? on_v2 : on_v1);
  };
  Usage usage;

  if (const auto memory = read_memory(layout, cgroup)) usage.memory = memory->working_set;
  // v1 spells "no limit" as the largest multiple of a page.
  const auto limit = file("memory.limit_in_bytes", "memory.max").number();
  if (limit && *limit < INT64_MAX / 2) usage.memory_limit = Bytes(*limit);

  const ControlFile spent = file("cpuacct.usage", "cpu.stat");
  if (const auto count = v2 ? spent.field("usage_usec") : spent.number()) {
    usage.cpu = *count * (v2 ? 1000ns : 1ns);
  }
  const auto quota = file("cpu.cfs_quota_us", "cpu.max").number().value_or(0);
  const auto period = file("cpu.cfs_period_us", "cpu.max").number(v2 ? 1 : 0).value_or(0);
  if (quota > 0 && period > 0) usage.cpu_limit = Millicpu(quota * 1000 / period);
  return usage;
}

Bytes shared_memory(const Layout& layout, const std::string& cgroup) {
  const ControlFile stat(layout, cgroup, "memory.stat");
  return Bytes(stat.field(layout.v2() ? "shmem" : "total_shmem").value_or(0));
}

std::int64_t count_oom_kills(const Layout& layout, const std::string& cgroup) {
  const ControlFile events(layout, cgroup, layout.v2() ? "memory.events" : "memory.oom_control");
  return events.field("oom_kill").value_or(0);
}

bool exceeds_limit(const Layout& layout, const std::string& cgroup, Bytes limit) {
  std::int64_t held = ControlFile(layout, cgroup, "memory.current").number().value_or(0);
  if (held <= limit.count) return false;
  const ControlFile stat(layout, cgroup, "memory.stat");
  for (const std::string_view cache : {"active_file", "inactive_file", "slab_reclaimable"}) {
    held -= stat.field(cache).value_or(0);
  }
  return held > limit.count;
}

}  // namespace minion::cgroups
