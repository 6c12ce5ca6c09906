#include "cgroups/limits.h"

#include <algorithm>

namespace minion::cgroups {
namespace {

constexpr std::int64_t kFewestShares = 2;
constexpr std::int64_t kMostShares = 262144;
// More than any host has, and too little to overflow.
constexpr std::int64_t kMostMillicpu = 100'000'000;

// The same scale as runc's, so that a container weighs the same under both of Docker's drivers.
std::int64_t cpu_weight(Millicpu request) {
  return 1 + (cpu_shares(request) - kFewestShares) * 9999 / (kMostShares - kFewestShares);
}

std::vector<Setting> v1_settings(const Limits& limits) {
  const std::string bytes = std::to_string(limits.memory ? limits.memory->count : -1);
  // The limit with swap may at no time be below the one without.
  return {{"memory.memsw.limit_in_bytes", "-1", true},
          {"memory.limit_in_bytes", bytes},
          {"memory.memsw.limit_in_bytes", bytes, true},
          {"cpu.shares", std::to_string(cpu_shares(limits.cpu_request))},
          {"cpu.cfs_period_us", std::to_string(kCpuPeriod.count())},
          {"cpu.cfs_quota_us", std::to_string(limits.cpu ? cpu_quota(*limits.cpu).count() : -1)}};
}

std::vector<Setting> v2_settings(const Limits& limits) {
  const std::string quota = limits.cpu ? std::to_string(cpu_quota(*limits.cpu).count()) : "max";
  return {{limits.over_memory == OverMemory::kKill ? "memory.max" : "memory.high",
           limits.memory ? std::to_string(limits.memory->count) : "max"},
          {"memory.swap.max", limits.memory ? "0" : "max", true},
          {"memory.oom.group", limits.dies_as_one ? "1" : "0", true},
          {"cpu.weight", std::to_string(cpu_weight(limits.cpu_request))},
          {"cpu.max", fmt::format("{} {}", quota, kCpuPeriod.count())}};
}

}  // namespace

std::int64_t cpu_shares(Millicpu request) {
  return std::clamp(std::min(request.count, kMostMillicpu) * 1024 / 1000, kFewestShares,
                    kMostShares);
}

std::chrono::microseconds cpu_quota(Millicpu limit) {
  return std::max<std::chrono::microseconds>(
      kCpuPeriod * std::min(limit.count, kMostMillicpu) / 1000, 1ms);
}

std::vector<Setting> settings_for(Version version, const Limits& limits) {
  return version == Version::kV2 ? v2_settings(limits) : v1_settings(limits);
}

}  // namespace minion::cgroups
