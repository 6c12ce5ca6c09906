#include "cgroups/hosts.h"
#include "executor/runtime/containment/cgroup_plan.h"
#include "executor/runtime/docker/diagnosis.h"
#include "support/results.h"

namespace minion::executor::docker {
namespace {

using namespace test;
using cgroups::OverMemory;
using Verdict = RuntimeDiagnosis::Verdict;
using Method = CgroupPlan::Method;

const api::Info kCgroupfs{.cgroup_driver = "cgroupfs", .limits_memory = true, .limits_cpu = true};
const api::Info kSystemd{.cgroup_driver = "systemd", .limits_memory = true, .limits_cpu = true};

HostFacts agent(const std::string& mounts) {
  const std::string own = mounts.find("freezer") == std::string::npos
                              ? "0::/m/ID/leaf"
                              : v1_membership("/m/ID", "/m/ID");
  return {cgroups::parse_layout(mounts), cgroups::Membership(own), "ID"};
}

Result<CgroupPlan> plan_for(const RuntimeOptions& options, const HostFacts& host,
                            const api::Info& docker) {
  return choose_cgroup_plan(options, host, choose_method(host, docker));
}

TEST(ChooseCgroupPlan, FollowsDockersDriver) {
  EXPECT_EQ(plan_for({}, agent(kV1Mounts), kCgroupfs), (CgroupPlan{Method::kParent, "/m/ID"}));
  EXPECT_EQ(plan_for({}, agent(kV1Mounts), kSystemd), (CgroupPlan{Method::kMove, "/m/ID"}));
  EXPECT_EQ(plan_for({}, agent(kV2Mounts), kCgroupfs)->method, Method::kMoveDown);
  EXPECT_EQ(
      plan_for({.cgroup_root = "pods"}, {cgroups::parse_layout(kV2Mounts)}, kCgroupfs)->method,
      Method::kParent);
}

TEST(ChooseCgroupPlan, ThrottlesOnlyWhereMesosWouldHearOfAnOom) {
  EXPECT_EQ(plan_for({}, agent(kV2Mounts), kSystemd)->over_memory, OverMemory::kThrottle);
  EXPECT_EQ(plan_for({}, agent(kV2LocalEventsMounts), kSystemd)->over_memory, OverMemory::kKill);
  EXPECT_EQ(plan_for({.cgroup_root = "pods"}, {cgroups::parse_layout(kV2Mounts)}, kSystemd),
            (CgroupPlan{Method::kMove, "/pods", OverMemory::kKill}));
}

TEST(ChooseCgroupPlan, TrustsTheKernelBeforeThePrefix) {
  HostFacts host = agent(kV2Mounts);
  host.prefixed_cgroup = "/mesos/ID";
  EXPECT_EQ(plan_for({}, host, kCgroupfs)->cgroup, "/m/ID");
  host.own = cgroups::Membership("0::/system.slice/wrapper.scope");
  EXPECT_EQ(plan_for({}, host, kCgroupfs)->cgroup, "/mesos/ID");
}

TEST(ChooseCgroupPlan, IsUncontainedOnlyWhenAskedToBe) {
  const std::vector<std::pair<std::string, void (*)(HostFacts&)>> faults{
      {"run Minion as root", [](HostFacts& host) { host.root = false; }},
      {"PID namespace", [](HostFacts& host) { host.sees_runtime_processes = false; }},
      {"noexec", [](HostFacts& host) { host.root_dir_executes = false; }},
      {"--isolation=cgroups/cpu", [](HostFacts& host) { host.own = cgroups::Membership("0::/"); }},
      {"not mounted", [](HostFacts& host) { host.layout = cgroups::parse_layout(""); }}};
  for (const auto& [remedy, spoil] : faults) {
    HostFacts host = agent(kV2Mounts);
    spoil(host);
    EXPECT_TRUE(failed_with(plan_for({}, host, kSystemd), remedy));
    EXPECT_TRUE(failed_with(plan_for({}, host, kSystemd), "--contain-pod-resources=false"));
    EXPECT_EQ(plan_for({.contain_pod_resources = false}, host, kSystemd), CgroupPlan());
  }
  EXPECT_TRUE(failed_with(plan_for({}, agent(kV2Mounts), {.cgroup_driver = "none"}),
                          "native.cgroupdriver=cgroupfs"));
}

TEST(Diagnose, WarnsOfWhatWouldFailUnderMesos) {
  HostFacts host{cgroups::parse_layout(kV2Mounts)};
  EXPECT_EQ(diagnose({}, host, kSystemd).checks.at(2).verdict, Verdict::kOk);
  EXPECT_TRUE(contains(diagnose({}, host, kSystemd).checks.at(1).text, "memory_localevents"));
  host.sees_runtime_processes = false;
  EXPECT_EQ(diagnose({}, host, kSystemd).checks.at(2).verdict, Verdict::kWarning);
  EXPECT_EQ(diagnose({.cgroup_root = "/a"}, host, kSystemd).checks.at(2).verdict, Verdict::kError);
}

TEST(Diagnose, NamesWhatIsWrongWithDocker) {
  EXPECT_TRUE(
      contains(diagnose({}, agent(kV1Mounts), fail("refused")).checks.at(0).text, "start Docker"));
  EXPECT_TRUE(
      contains(diagnose({}, agent(kV1Mounts), api::Info()).checks.at(0).text, "ignores memory"));
}

}  // namespace
}  // namespace minion::executor::docker
