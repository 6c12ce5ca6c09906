#include "cgroups/limits.h"

#include <gtest/gtest.h>

namespace minion::cgroups {
namespace {

std::string written(Version version, OverMemory over_memory) {
  std::string text;
  for (const Setting& setting :
       settings_for(version, {Millicpu(250), Millicpu(500), Bytes(8192), over_memory})) {
    text += setting.file + "=" + setting.value + ";";
  }
  return text;
}

TEST(Limits, OnV1MemoryComesBeforeMemoryWithSwap) {
  EXPECT_EQ(written(Version::kHybrid, OverMemory::kKill),
            "cpu.shares=256;cpu.cfs_period_us=100000;cpu.cfs_quota_us=50000;"
            "memory.limit_in_bytes=8192;memory.memsw.limit_in_bytes=8192;");
}

TEST(Limits, OnV2AThrottledCgroupHasNoHardLimit) {
  const std::string common = "cpu.weight=10;memory.oom.group=1;cpu.max=50000 100000;";
  EXPECT_EQ(written(Version::kV2, OverMemory::kKill),
            common + "memory.max=8192;memory.swap.max=0;");
  EXPECT_EQ(written(Version::kV2, OverMemory::kThrottle),
            common + "memory.high=8192;memory.swap.max=0;");
}

TEST(Limits, StayWithinWhatTheKernelTakes) {
  EXPECT_EQ(cpu_shares(Millicpu(0)), 2);
  EXPECT_EQ(cpu_shares(Millicpu(INT64_MAX)), 262144);
  EXPECT_EQ(cpu_quota(Millicpu(1)), 1ms);
  EXPECT_EQ(cpu_quota(Millicpu(INT64_MAX)), 10000s);
}

}  // namespace
}  // namespace minion::cgroups
