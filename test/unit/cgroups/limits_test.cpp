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

TEST(Limits, OnV1MemoryIsNeverAboveMemoryWithSwap) {
  EXPECT_EQ(
      written(Version::kHybrid, OverMemory::kKill),
      "memory.memsw.limit_in_bytes=-1;memory.limit_in_bytes=8192;memory.memsw.limit_in_bytes=8192;"
      "cpu.shares=256;cpu.cfs_period_us=100000;cpu.cfs_quota_us=50000;");
}

TEST(Limits, OnV2AThrottledCgroupHasNoHardLimit) {
  const std::string rest =
      "memory.swap.max=0;memory.oom.group=1;cpu.weight=10;cpu.max=50000 100000;";
  EXPECT_EQ(written(Version::kV2, OverMemory::kKill), "memory.max=8192;" + rest);
  EXPECT_EQ(written(Version::kV2, OverMemory::kThrottle), "memory.high=8192;" + rest);
}

TEST(Limits, StayWithinWhatTheKernelTakes) {
  EXPECT_EQ(cpu_shares(Millicpu(0)), 2);
  EXPECT_EQ(cpu_shares(Millicpu(INT64_MAX)), 262144);
  EXPECT_EQ(cpu_quota(Millicpu(1)), 1ms);
  EXPECT_EQ(cpu_quota(Millicpu(INT64_MAX)), 10000s);
}

}  // namespace
}  // namespace minion::cgroups
