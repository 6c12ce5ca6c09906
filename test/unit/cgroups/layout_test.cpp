#include "cgroups/layout.h"

#include "cgroups/hosts.h"
#include "support/results.h"

namespace minion::cgroups {
namespace {

using namespace test;

Result<std::string> mesos_cgroup(const std::string& mounts, const std::string& membership) {
  return find_mesos_cgroup(*parse_layout(mounts), Membership(membership), "ID");
}

TEST(Layout, TellsTheVersionsApart) {
  EXPECT_EQ(parse_layout(kV1Mounts)->version, Version::kV1);
  EXPECT_EQ(parse_layout(kHybridMounts)->version, Version::kHybrid);
  EXPECT_EQ(parse_layout(kV2Mounts)->version, Version::kV2);
  EXPECT_EQ(parse_layout(kHybridMounts)->find("cpu")->mount_point, "/sys/fs/cgroup/cpu,cpuacct");
  EXPECT_EQ(parse_layout(kHybridMounts)->find("pids"), nullptr);
}

TEST(Layout, OomsReachParentsOnlyOnV2WithoutLocalEvents) {
  EXPECT_TRUE(parse_layout(kV2Mounts)->ooms_reach_parents());
  EXPECT_FALSE(parse_layout(kV2LocalEventsMounts)->ooms_reach_parents());
  EXPECT_FALSE(parse_layout(kHybridMounts)->ooms_reach_parents());
}

TEST(Layout, PrefersTheUsualMountAndIgnoresSubtrees) {
  const std::string elsewhere = "9 1 0:26 / /my\\040cgroups rw - cgroup2 none rw\n";
  const std::string subtree = "8 1 0:26 /a /sys/fs/cgroup/a rw - cgroup2 none rw\n";
  EXPECT_EQ(parse_layout(subtree + elsewhere + kV2Mounts)->find("cpu")->mount_point,
            "/sys/fs/cgroup");
  EXPECT_EQ(parse_layout(subtree + elsewhere)->find("cpu")->mount_point, "/my cgroups");
}

TEST(Layout, NamesAMissingController) {
  EXPECT_TRUE(failed_with(parse_layout("1 1 0:1 / /c rw - cgroup none rw,cpu\n"), "the memory"));
  EXPECT_TRUE(failed_with(parse_layout("1 1 0:1 / /c rw - cgroup none rw,memory\n"), "the cpu"));
  EXPECT_TRUE(failed_with(parse_layout("- -\n1 2 3 4 5 6 - cgroup\n"), "not mounted"));
}

TEST(MesosCgroup, IsFoundUnderAnyRoot) {
  EXPECT_EQ(mesos_cgroup(kHybridMounts, v1_membership("/a:b/c/ID", "/a:b/c/ID")), "/a:b/c/ID");
}

TEST(MesosCgroup, IsNeverTheLeaf) {
  EXPECT_EQ(mesos_cgroup(kV2Mounts, "0::/mesos/ID/leaf\n"), "/mesos/ID");
}

TEST(MesosCgroup, MustNameTheContainerInEveryHierarchyThatMesosNeeds) {
  const std::string agent = "/system.slice/mesos-agent.service";
  for (const std::string& membership :
       {v1_membership(agent, "/mesos/ID"), v1_membership("/mesos/ID", "/"),
        v1_membership("/mesos/ID2", "/mesos/ID2"), std::string()}) {
    EXPECT_TRUE(failed_with(mesos_cgroup(kV1Mounts, membership),
                            "--launcher=linux --isolation=cgroups/cpu,cgroups/mem"));
  }
  EXPECT_TRUE(failed_with(mesos_cgroup(kV2Mounts, "0::" + agent), agent));
}

TEST(CgroupPath, StaysBeneathTheRoot) {
  EXPECT_EQ(clean_path("a//b/"), "/a/b");
  EXPECT_TRUE(failed_with(clean_path("//"), "whole host"));
  EXPECT_TRUE(failed_with(clean_path("/a/../b"), "not the path"));
  EXPECT_TRUE(failed_with(clean_path("/a\nb"), "not the path"));
}

}  // namespace
}  // namespace minion::cgroups
