#include "cgroups/stats.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "cgroups/control_file.h"
#include "cgroups/usage.h"
#include "common/base/strings.h"

namespace minion::cgroups {
namespace {

// v1 spells "no limit" as the largest multiple of a page.
Bytes limit_or_zero(const ControlFile& file) {
  const std::int64_t limit = file.number().value_or(0);
  return Bytes(limit < INT64_MAX / 2 ? limit : 0);
}

// The inverse of runc's scale, as cAdvisor has it.
std::int64_t shares_of_weight(std::int64_t weight) {
  return 2 + (weight - 1) * 262142 / 9999;
}

using DeviceCounts = std::map<dev_t, std::map<std::string, std::int64_t>>;

// A line is "MAJOR:MINOR KEY NUMBER" on v1, and "MAJOR:MINOR KEY=NUMBER ..." on v2.
DeviceCounts counts_by_device(const ControlFile& file) {
  DeviceCounts counts;
  for (std::string line : split(file.text(), '\n')) {
    std::ranges::replace(line, '=', ' ');
    std::ranges::replace(line, ':', ' ');
    const std::vector<std::string> words = split(line, ' ');
    if (words.size() < 4) continue;
    const auto major_number = parse_integer(words[0]);
    const auto minor_number = parse_integer(words[1]);
    if (!major_number || !minor_number) continue;
    auto& of_device =
        counts[makedev(static_cast<unsigned>(*major_number), static_cast<unsigned>(*minor_number))];
    for (std::size_t i = 2; i + 1 < words.size(); i += 2) {
      of_device[words[i]] = parse_integer(words[i + 1]).value_or(0);
    }
  }
  return counts;
}

}  // namespace

std::optional<CpuStats> read_cpu_stats(const Layout& layout, const std::string& cgroup) {
  if (layout.v2()) {
    const ControlFile stat(layout, cgroup, "cpu.stat");
    const auto total = stat.field("usage_usec");
    if (!total) return std::nullopt;
    return CpuStats{*total * 1us, stat.field("user_usec").value_or(0) * 1us,
                    stat.field("system_usec").value_or(0) * 1us};
  }
  const auto total = ControlFile(layout, cgroup, "cpuacct.usage").number();
  if (!total) return std::nullopt;
  const ControlFile stat(layout, cgroup, "cpuacct.stat");
  const Duration tick = Duration(1s) / sysconf(_SC_CLK_TCK);
  return CpuStats{*total * 1ns, stat.field("user").value_or(0) * tick,
                  stat.field("system").value_or(0) * tick};
}

std::optional<MemoryStats> read_memory_stats(const Layout& layout, const std::string& cgroup) {
  const bool v2 = layout.v2();
  const auto usage =
      ControlFile(layout, cgroup, v2 ? "memory.current" : "memory.usage_in_bytes").number();
  if (!usage) return std::nullopt;
  const ControlFile stat(layout, cgroup, "memory.stat");
  const auto field = [&](std::string_view on_v1, std::string_view on_v2) {
    return stat.field(v2 ? on_v2 : on_v1).value_or(0);
  };
  const auto swap =
      v2 ? ControlFile(layout, cgroup, "memory.swap.current").number() : stat.field("total_swap");
  const Bytes inactive(field("total_inactive_file", "inactive_file"));
  return MemoryStats{.usage = Bytes(*usage),
                     .working_set = std::max(Bytes(*usage) - inactive, Bytes()),
                     .rss = Bytes(field("total_rss", "anon")),
                     .cache = Bytes(field("total_cache", "file")),
                     .mapped_file = Bytes(field("total_mapped_file", "file_mapped")),
                     .swap = Bytes(swap.value_or(0)),
                     .page_faults = field("total_pgfault", "pgfault"),
                     .major_page_faults = field("total_pgmajfault", "pgmajfault"),
                     .limit = read_memory_limit(layout, cgroup)};
}

LimitStats read_limit_stats(const Layout& layout, const std::string& cgroup) {
  const auto file = [&](std::string_view name) { return ControlFile(layout, cgroup, name); };
  const ControlFile cpu = file("cpu.stat");
  LimitStats stats{.periods = cpu.field("nr_periods").value_or(0),
                   .throttled_periods = cpu.field("nr_throttled").value_or(0),
                   .oom_kills = count_oom_kills(layout, cgroup),
                   .threads = count_tasks(layout, cgroup),
                   .thread_limit = file("pids.max").number().value_or(0)};
  const ControlFile quota = file(layout.v2() ? "cpu.max" : "cpu.cfs_quota_us");
  if (const std::int64_t count = quota.number().value_or(0); count > 0) {
    stats.cpu_quota = count * 1us;
  }
  if (layout.v2()) {
    stats.cpu_shares = shares_of_weight(file("cpu.weight").number().value_or(1));
    stats.cpu_period = quota.number(1).value_or(0) * 1us;
    stats.throttled = cpu.field("throttled_usec").value_or(0) * 1us;
    stats.peak_memory = Bytes(file("memory.peak").number().value_or(0));
    stats.memory_reservation = limit_or_zero(file("memory.min"));
    stats.swap_limit = limit_or_zero(file("memory.swap.max"));
    // Either of the two may be what holds the cgroup to its limit.
    const ControlFile events = file("memory.events");
    stats.memory_limit_hits = events.field("max").value_or(0) + events.field("high").value_or(0);
  } else {
    stats.cpu_shares = file("cpu.shares").number().value_or(0);
    stats.cpu_period = file("cpu.cfs_period_us").number().value_or(0) * 1us;
    stats.throttled = cpu.field("throttled_time").value_or(0) * 1ns;
    stats.peak_memory = Bytes(file("memory.max_usage_in_bytes").number().value_or(0));
    stats.memory_reservation = limit_or_zero(file("memory.soft_limit_in_bytes"));
    stats.swap_limit = limit_or_zero(file("memory.memsw.limit_in_bytes"));
    stats.memory_limit_hits = file("memory.failcnt").number().value_or(0);
  }
  const ControlFile processes(layout, cgroup, "cgroup.procs", "memory");
  stats.processes = std::ranges::count(processes.text(), '\n');
  return stats;
}

std::vector<BlockIo> read_block_io(const Layout& layout, const std::string& cgroup) {
  const auto counts = [&](std::string_view name) {
    return counts_by_device(ControlFile(layout, cgroup, name));
  };
  std::vector<BlockIo> devices;
  if (layout.v2()) {
    for (auto& [device, count] : counts("io.stat")) {
      devices.push_back(
          {device, count["rios"], count["wios"], Bytes(count["rbytes"]), Bytes(count["wbytes"])});
    }
  } else {
    DeviceCounts bytes = counts("blkio.throttle.io_service_bytes_recursive");
    for (auto& [device, count] : counts("blkio.throttle.io_serviced_recursive")) {
      devices.push_back({device, count["Read"], count["Write"], Bytes(bytes[device]["Read"]),
                         Bytes(bytes[device]["Write"])});
    }
  }
  std::erase_if(devices, [](const BlockIo& each) { return each.reads + each.writes == 0; });
  return devices;
}

}  // namespace minion::cgroups
