#include "executor/runtime/placement.h"

#include "cgroups/hosts.h"
#include "executor/runtime/probe.h"
#include "support/results.h"

namespace minion::executor {
namespace {

using namespace test;
using cgroups::OverMemory;
using Method = Placement::Method;

const docker::Info kCgroupfs{
    .cgroup_driver = "cgroupfs", .limits_memory = true, .limits_cpu = true};
const docker::Info kSystemd{.cgroup_driver = "systemd", .limits_memory = true, .limits_cpu = true};

HostFacts agent(const std::string& mounts) {
  const std::string own = mounts.find("freezer") == std::string::npos
                              ? "0::/m/ID/leaf"
                              : v1_membership("/m/ID", "/m/ID");
  return {cgroups::parse_layout(mounts), cgroups::Membership(own), "ID"};
}

TEST(ChoosePlacement, FollowsDockersDriver) {
  EXPECT_EQ(choose_placement({}, agent(kV1Mounts), kCgroupfs),
            (Placement{Method::kParent, "/m/ID"}));
  EXPECT_EQ(choose_placement({}, agent(kV1Mounts), kSystemd), (Placement{Method::kMove, "/m/ID"}));
}

TEST(ChoosePlacement, ThrottlesOnlyWhereMesosWouldHearOfAnOom) {
  EXPECT_EQ(choose_placement({}, agent(kV2Mounts), kSystemd)->over_memory, OverMemory::kThrottle);
  EXPECT_EQ(choose_placement({}, agent(kV2LocalEventsMounts), kSystemd)->over_memory,
            OverMemory::kKill);
  EXPECT_EQ(choose_placement({.cgroup_root = "pods"}, {cgroups::parse_layout(kV2Mounts)}, kSystemd),
            (Placement{Method::kMove, "/pods", OverMemory::kKill}));
}

TEST(ChoosePlacement, TrustsTheKernelBeforeThePrefix) {
  HostFacts host = agent(kV2Mounts);
  host.prefixed_cgroup = "/mesos/ID";
  EXPECT_EQ(choose_placement({}, host, kCgroupfs)->cgroup, "/m/ID");
  host.own = cgroups::Membership("0::/system.slice/wrapper.scope");
  EXPECT_EQ(choose_placement({}, host, kCgroupfs)->cgroup, "/mesos/ID");
}

TEST(ChoosePlacement, IsUncontainedOnlyWhenAskedToBe) {
  const std::vector<std::pair<std::string, void (*)(HostFacts&)>> faults{
      {"run Minion as root", [](HostFacts& host) { host.root = false; }},
      {"PID namespace", [](HostFacts& host) { host.sees_dockers_processes = false; }},
      {"noexec", [](HostFacts& host) { host.root_dir_executes = false; }},
      {"--isolation=cgroups/cpu", [](HostFacts& host) { host.own = cgroups::Membership("0::/"); }},
      {"not mounted", [](HostFacts& host) { host.layout = cgroups::parse_layout(""); }}};
  for (const auto& [remedy, spoil] : faults) {
    HostFacts host = agent(kV2Mounts);
    spoil(host);
    EXPECT_TRUE(failed_with(choose_placement({}, host, kSystemd), remedy));
    EXPECT_TRUE(failed_with(choose_placement({}, host, kSystemd), "--contain-pod-resources=false"));
    EXPECT_EQ(choose_placement({.contain_pod_resources = false}, host, kSystemd), Placement());
  }
  EXPECT_TRUE(failed_with(choose_placement({}, agent(kV2Mounts), {.cgroup_driver = "none"}),
                          "native.cgroupdriver=cgroupfs"));
}

TEST(Diagnose, WarnsOfWhatWouldFailUnderMesos) {
  HostFacts host{cgroups::parse_layout(kV2Mounts)};
  EXPECT_EQ(diagnose({}, host, kSystemd).at(2).verdict, Finding::Verdict::kFine);
  EXPECT_TRUE(contains(diagnose({}, host, kSystemd).at(1).text, "memory_localevents"));
  host.sees_dockers_processes = false;
  EXPECT_EQ(diagnose({}, host, kSystemd).at(2).verdict, Finding::Verdict::kWarning);
  EXPECT_EQ(diagnose({.cgroup_root = "/a"}, host, kSystemd).at(2).verdict,
            Finding::Verdict::kProblem);
}

TEST(Diagnose, NamesWhatIsWrongWithDocker) {
  EXPECT_TRUE(contains(diagnose({}, agent(kV1Mounts), fail("refused")).at(0).text, "start Docker"));
  EXPECT_TRUE(
      contains(diagnose({}, agent(kV1Mounts), docker::Info()).at(0).text, "ignores memory"));
}

}  // namespace
}  // namespace minion::executor
