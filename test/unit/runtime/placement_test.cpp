#include "executor/runtime/containment/placement.h"

#include <set>

#include <gtest/gtest.h>

#include "cgroups/hosts.h"
#include "common/base/strings.h"

namespace minion::executor {
namespace {

using cgroups::Version;
using Method = CgroupPlan::Method;

const Instance kUnderMesos{.id = "ID", .mesos_container_id = "ID"};
const ContainerIdentity kApp{.pod_uid = kube::Uid("UID"), .name = "app", .attempt = 2};
const ContainerIdentity kSandbox{.pod_uid = kube::Uid("UID"), .name = std::string(kSandboxName)};

// How many levels of nested containers a restarting agent on v2 reads into a path beneath its root.
std::ptrdiff_t nesting_seen_by_mesos(std::string_view path) {
  if (path.ends_with("/leaf")) path.remove_suffix(5);
  const std::vector<std::string> parts = split(path.substr(1), '/');
  if (parts.back() == "agent") return 0;
  return std::ssize(parts) - std::count(parts.begin(), parts.end(), "mesos") - 1;
}

TEST(Placement, UnderMesosOnV2NoCgroupIsNestedTwiceAndNoneIsInAnother) {
  const CgroupPlan plan{Method::kMove, "/ID"};
  std::set<std::string> paths{place(plan, Version::kV2, kUnderMesos, kSandbox, 0).own};
  for (int position = 0; position < 20; ++position) {
    paths.insert(place(plan, Version::kV2, kUnderMesos, kApp, position).own);
  }
  EXPECT_EQ(paths.size(), 21);
  EXPECT_EQ(nesting_seen_by_mesos("/ID/podUID/app"), 2);
  for (std::string path : paths) {
    EXPECT_LE(nesting_seen_by_mesos(path), 1) << path;
    while (path.erase(path.rfind('/')) != "/ID") {
      EXPECT_LE(nesting_seen_by_mesos(path), 1) << path;
      EXPECT_FALSE(paths.contains(path)) << path;
    }
  }
}

TEST(Placement, ElsewhereNamesArePlain) {
  EXPECT_EQ(place({}, Version::kV1, kUnderMesos, kApp, 0), Placement());
  EXPECT_EQ(place({Method::kParent, "/ID"}, Version::kV1, kUnderMesos, kApp, 0),
            Placement{"/ID/podUID"});
  EXPECT_EQ(place({Method::kMove, "/ID"}, Version::kV1, kUnderMesos, kApp, 0).own,
            "/ID/podUID/app.2");
  EXPECT_EQ(place({Method::kMove, "/pods"}, Version::kV2, {.id = "0123456789abcdef"}, kApp, 0).own,
            "/pods/podUID-0123456789ab/app.2");
}

TEST(WithinPod, AContainerGetsTheLowerLimit) {
  const ContainerLimits pod{Millicpu(900), Millicpu(1000), Bytes(100)};
  EXPECT_EQ(within_pod({Millicpu(5)}, pod), (ContainerLimits{Millicpu(5), pod.cpu, pod.memory}));
  EXPECT_EQ(within_pod({{}, Millicpu(0), Bytes(50)}, pod),
            (ContainerLimits{{}, pod.cpu, Bytes(50)}));
  EXPECT_EQ(within_pod({{}, Millicpu(2000)}, pod).cpu, pod.cpu);
  EXPECT_EQ(within_pod(pod, {{}, Millicpu(0)}), pod);
}

TEST(PossibleCpuLimit, IsNeverRefusedAndNeverInMesossWay) {
  const Millicpu one(1000);
  const Millicpu two(2000);
  EXPECT_EQ(possible_cpu_limit(two, {}, false), two);
  EXPECT_EQ(possible_cpu_limit(two, {.above = one}, true), one);
  EXPECT_EQ(possible_cpu_limit({}, {.above = one}, true), std::nullopt);
  EXPECT_EQ(possible_cpu_limit(one, {two, two}, true), one);
  EXPECT_EQ(possible_cpu_limit(one, {two, two}, false), std::nullopt);
  EXPECT_EQ(possible_cpu_limit(two, {one, one}, true), std::nullopt);
}

std::string source_of(const std::vector<Mount>& view, const std::string& target) {
  for (const Mount& mount : view) {
    if (mount.container_path == "/sys/fs/cgroup" + target) return mount.host_path.substr(14);
  }
  return "none";
}

TEST(CgroupView, ShowsMemoryHighAsMemoryMaxWhereverAProgramLooks) {
  const auto layout = cgroups::parse_layout(test::kV2Mounts).value();
  const CgroupPlan plan{Method::kMove, "/m/ID", cgroups::OverMemory::kThrottle};
  const Placement placement{"/m/ID/pod", "/m/ID/pod/leaf"};
  const auto view = cgroup_view(layout, plan, placement, false);
  for (const std::string directory : {"", "/m/ID/pod/leaf", "/pod/leaf"}) {
    EXPECT_EQ(source_of(view, directory + "/memory.max"), "/m/ID/pod/leaf/memory.high");
  }
  EXPECT_EQ(view_mount_point(plan), "/m/ID/m");
  EXPECT_EQ(source_of(view, "/m"), "/m");
  for (const Mount& mount : view) EXPECT_TRUE(mount.read_only) << mount.container_path;
}

TEST(CgroupView, OnV1HasTheContainersCgroupAtTheTopOfEachHierarchy) {
  const auto layout = cgroups::parse_layout(test::kHybridMounts).value();
  const auto view = cgroup_view(layout, {Method::kMove, "/ID"}, {"/ID/pod", "/ID/pod/a.0"}, false);
  EXPECT_EQ(source_of(view, "/cpu,cpuacct"), "/cpu,cpuacct/ID/pod/a.0");
  EXPECT_EQ(source_of(view, "/memory"), "/memory/ID/pod/a.0");
  EXPECT_EQ(source_of(view, "/unified"), "none");
  EXPECT_TRUE(cgroup_view(layout, {Method::kParent, "/ID"}, {"/ID/pod"}, false).empty());
}

}  // namespace
}  // namespace minion::executor
