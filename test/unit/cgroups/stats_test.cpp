#include "cgroups/stats.h"

#include <sys/sysmacros.h>

#include <gmock/gmock.h>

#include "support/temp_dir.h"

namespace minion::cgroups {
namespace {

// One cgroup, as each version shows it. Both must give the same figures.
class CgroupStats : public testing::TestWithParam<Version> {
 protected:
  CgroupStats() {
    for (const auto& [name, text] : GetParam() == Version::kV2 ? on_v2_ : on_v1_) {
      root_.write("a/" + name, text + "\n");
    }
    root_.write("a/cgroup.procs", "7\n8\n");
    root_.write("a/pids.current", "5\n");
    root_.write("a/pids.max", "max\n");
  }

  const StringMap on_v1_{
      {"cpuacct.usage", "3500000000"},
      {"cpuacct.stat", "user 200\nsystem 150"},
      {"cpu.stat", "nr_periods 40\nnr_throttled 30\nthrottled_time 2000000000"},
      {"cpu.shares", "2"},
      {"cpu.cfs_period_us", "100000"},
      {"cpu.cfs_quota_us", "20000"},
      {"memory.usage_in_bytes", "1000"},
      {"memory.max_usage_in_bytes", "2000"},
      {"memory.limit_in_bytes", "4096"},
      {"memory.soft_limit_in_bytes", "9223372036854771712"},
      {"memory.memsw.limit_in_bytes", "9223372036854771712"},
      {"memory.failcnt", "9"},
      {"memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2"},
      {"memory.stat",
       "rss 1\ntotal_rss_huge 1\ntotal_rss 400\ntotal_cache 500\ntotal_mapped_file 50\n"
       "total_swap 60\ntotal_pgfault 70\ntotal_pgmajfault 7\ntotal_inactive_file 300"},
      {"blkio.throttle.io_serviced_recursive",
       "8:16 Read 3\n8:16 Write 4\n8:16 Total 7\n7:0 Read 0\n7:0 Write 0\nTotal 7"},
      {"blkio.throttle.io_service_bytes_recursive", "8:16 Read 512\n8:16 Write 1024\nTotal 1536"}};
  const StringMap on_v2_{
      {"cpu.stat",
       "usage_usec 3500000\nuser_usec 2000000\nsystem_usec 1500000\nnr_periods 40\n"
       "nr_throttled 30\nthrottled_usec 2000000"},
      {"cpu.weight", "1"},
      {"cpu.max", "20000 100000"},
      {"memory.current", "1000"},
      {"memory.peak", "2000"},
      {"memory.max", "max"},
      {"memory.high", "4096"},
      {"memory.min", "0"},
      {"memory.swap.max", "max"},
      {"memory.swap.current", "60"},
      {"memory.events", "low 0\nhigh 9\nmax 0\noom 1\noom_kill 2"},
      {"memory.stat",
       "anon_thp 1\nanon 400\nfile_mapped 50\nfile 500\npgfault 70\npgmajfault 7\n"
       "inactive_file 300"},
      {"io.stat", "7:0 \n8:16 rbytes=512 wbytes=1024 rios=3 wios=4 dbytes=0 dios=0"}};

  test::TempDir root_;
  Layout layout_{
      GetParam(),
      {{root_.path(), GetParam() == Version::kV2, {"cpu", "cpuacct", "memory", "pids", "blkio"}}}};
};

INSTANTIATE_TEST_SUITE_P(OnEachVersion, CgroupStats, testing::Values(Version::kV1, Version::kV2));

TEST_P(CgroupStats, OfCpu) {
  const CpuStats cpu = read_cpu_stats(layout_, "/a").value();
  EXPECT_EQ(std::tuple(cpu.total, cpu.user, cpu.system), std::tuple(3500ms, 2s, 1500ms));
  const LimitStats limits = read_limit_stats(layout_, "/a");
  EXPECT_EQ(std::tuple(limits.cpu_shares, limits.cpu_period, limits.cpu_quota.value()),
            std::tuple(2, 100ms, 20ms));
  EXPECT_EQ(std::tuple(limits.periods, limits.throttled_periods, limits.throttled),
            std::tuple(40, 30, 2s));
}

TEST_P(CgroupStats, OfMemory) {
  const MemoryStats memory = read_memory_stats(layout_, "/a").value();
  const LimitStats limits = read_limit_stats(layout_, "/a");
  EXPECT_THAT((std::vector{memory.usage.count, memory.working_set.count, memory.rss.count,
                           memory.cache.count, memory.mapped_file.count, memory.swap.count,
                           memory.page_faults, memory.major_page_faults, memory.limit->count}),
              testing::ElementsAre(1000, 700, 400, 500, 50, 60, 70, 7, 4096));
  EXPECT_THAT((std::vector{limits.peak_memory.count, limits.memory_reservation.count,
                           limits.swap_limit.count, limits.memory_limit_hits, limits.oom_kills}),
              testing::ElementsAre(2000, 0, 0, 9, 2));
}

TEST_P(CgroupStats, OfProcessesAndBlockDevices) {
  const LimitStats limits = read_limit_stats(layout_, "/a");
  EXPECT_EQ(std::tuple(limits.processes, limits.threads, limits.thread_limit), std::tuple(2, 5, 0));
  EXPECT_THAT(read_block_io(layout_, "/a"),
              testing::ElementsAre(BlockIo{makedev(8, 16), 3, 4, Bytes(512), Bytes(1024)}));
}

TEST_P(CgroupStats, ACgroupThatHasGoneHasNone) {
  EXPECT_FALSE(read_cpu_stats(layout_, "/gone"));
  EXPECT_FALSE(read_memory_stats(layout_, "/gone"));
  EXPECT_FALSE(read_limit_stats(layout_, "/gone").cpu_quota);
  EXPECT_TRUE(read_block_io(layout_, "/gone").empty());
}

}  // namespace
}  // namespace minion::cgroups
