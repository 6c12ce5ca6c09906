#include "cgroups/usage.h"

#include <gtest/gtest.h>

#include "cgroups/memory_guard.h"
#include "support/temp_dir.h"

namespace minion::cgroups {
namespace {

// Plain files in the place of the kernel's.
class CgroupFiles : public testing::Test {
 protected:
  void hold(const std::string& cgroup, int anonymous, int cache) {
    root.write(cgroup + "/memory.current", std::to_string(anonymous + cache) + "\n");
    root.write(cgroup + "/memory.stat", fmt::format("anon {}\nactive_file {}\n", anonymous, cache));
    root.write(cgroup + "/memory.events", "high 1\n");
  }

  test::TempDir root;
  Layout v1{Version::kV1, {{root.path(), false, {"cpu", "cpuacct", "memory"}}}};
  Layout v2{Version::kV2, {{root.path(), true}}};
};

TEST_F(CgroupFiles, UsageOnV1) {
  root.write("a/memory.usage_in_bytes", "1000\n");
  root.write("a/memory.stat", "inactive_file 1\ntotal_inactive_file 300\n");
  root.write("a/memory.limit_in_bytes", "9223372036854771712\n");
  root.write("a/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n");
  root.write("a/cpuacct.usage", "1500000000\n");
  root.write("a/cpu.cfs_quota_us", "-1\n");
  root.write("a/cpu.cfs_period_us", "100000\n");
  const Usage usage = read_usage(v1, "/a");
  EXPECT_EQ(usage.memory, Bytes(700));
  EXPECT_EQ(usage.cpu, 1500ms);
  EXPECT_FALSE(usage.memory_limit);
  EXPECT_FALSE(usage.cpu_limit);
  EXPECT_EQ(count_oom_kills(v1, "/a"), 2);
}

TEST_F(CgroupFiles, UsageOnV2) {
  root.write("a/memory.current", "1000\n");
  root.write("a/memory.stat", "inactive_file 300\n");
  root.write("a/memory.max", "4096\n");
  root.write("a/cpu.stat", "usage_usec 1500000\nuser_usec 1\n");
  root.write("a/cpu.max", "25000 50000\n");
  const Usage usage = read_usage(v2, "/a");
  EXPECT_EQ(usage.memory, Bytes(700));
  EXPECT_EQ(usage.memory_limit, Bytes(4096));
  EXPECT_EQ(usage.cpu, 1500ms);
  EXPECT_EQ(usage.cpu_limit, Millicpu(500));
  EXPECT_FALSE(read_usage(v2, "/gone").memory);
}

TEST_F(CgroupFiles, ResidentMemoryHasNoCache) {
  root.write("a/memory.current", "1000\n");
  root.write("a/memory.stat",
             "inactive_file 300\nactive_file 200\nslab_reclaimable 50\nshmem 400\n");
  EXPECT_EQ(read_memory(v2, "/a")->resident, Bytes(450));
  root.write("b/memory.usage_in_bytes", "1000\n");
  root.write("b/memory.kmem.usage_in_bytes", "100\n");
  root.write("b/memory.stat", "total_inactive_file 300\ntotal_active_file 200\n");
  EXPECT_EQ(read_memory(v1, "/b")->resident, Bytes(400));
  EXPECT_EQ(read_memory(v1, "/b")->unsorted, Bytes(100));
}

TEST_F(CgroupFiles, TheLeastLimitOfTheAncestorsCounts) {
  root.write("a/pids.max", "200\n");
  root.write("a/b/pids.max", "max\n");
  root.write("a/b/c/pids.max", "250\n");
  EXPECT_EQ(pid_capacity(v2, "/a/b/c"), 200);
  EXPECT_GT(pid_capacity(v2, "/elsewhere"), 250);
  root.write("cpu.max", "50000 100000\n");
  root.write("a/cpu.max", "max 100000\n");
  root.write("a/b/cpu.max", "200000 100000\n");
  EXPECT_EQ(least_cpu_limit(v2, "/a/b"), Millicpu(500));
}

TEST_F(CgroupFiles, TheGuardReportsOnlyMemoryThatCannotBeTakenBack) {
  Loop loop;
  std::vector<std::string> reported;
  MemoryGuard guard(loop, v2, [&](const std::string& cgroup) {
    reported.push_back(cgroup);
    loop.stop();
  });
  hold("cache", 10, 500);
  hold("early", 101, 0);
  hold("forgotten", 500, 0);
  hold("late", 100, 0);
  for (const char* cgroup : {"/cache", "/early", "/forgotten", "/late"}) {
    guard.watch(cgroup, Bytes(100));
  }
  guard.forget("/forgotten");
  loop.run();
  EXPECT_EQ(reported, std::vector<std::string>{"/early"});

  hold("late", 101, 0);
  loop.run();
  EXPECT_EQ(reported, (std::vector<std::string>{"/early", "/late"}));
}

}  // namespace
}  // namespace minion::cgroups
