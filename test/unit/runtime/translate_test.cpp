#include "executor/runtime/translate.h"

#include "runtime/samples.h"
#include "support/results.h"

namespace minion::executor {
namespace {

using namespace test;
using Words = std::vector<std::string>;

const Site kParentSite = sample_site(Placement::Method::kParent);
const Site kMoveSite = sample_site(Placement::Method::kMove);

TEST(ContainerLabels, CarryAllThatTheNextExecutorNeeds) {
  Site site = kMoveSite;
  site.placement.over_memory = cgroups::OverMemory::kThrottle;
  const auto record = read_record(sample_details(site));
  ASSERT_TRUE(record);
  EXPECT_EQ(record->container.identity, sample_plan().identity);
  EXPECT_EQ(record->placement, site.placement);
  EXPECT_EQ(record->limits.cpu, Millicpu(500));
  EXPECT_EQ(record->limits.memory, mebibytes(32));
}

TEST(ContainerLabels, ThatAreNotSurelyOursAreIgnored) {
  for (const auto& [key, value] : StringMap{{"minion.version", "2"},
                                            {"minion.instance", "../.."},
                                            {"minion.root-dir", "relative"},
                                            {"minion.cgroup", "/mesos/../system.slice"}}) {
    auto details = sample_details(kParentSite);
    details.labels.at(key) = value;
    EXPECT_FALSE(decode_labels(details)) << key;
  }
  auto from_committed_image = sample_details(kParentSite);
  from_committed_image.name = "somebodys_copy";
  EXPECT_FALSE(decode_labels(from_committed_image));
}

// A minion that spelt it otherwise would not know the containers of the one before it.
TEST(ContainerName, NeverChanges) {
  EXPECT_EQ(sample_details(kParentSite).name, "minion_app_web_shop_17217979dac7f88a_3");
}

TEST(ContainerConfig, StartsBeneathTheCgroupWithItsLimitsAndBoundedLogs) {
  const auto config = container_config(sample_plan(), kParentSite, {});
  EXPECT_EQ(config->cgroup_parent, "/mesos/ID");
  EXPECT_EQ(config->cpu_shares, 256);
  EXPECT_EQ(config->cpu_quota, 50ms);
  EXPECT_EQ(config->memory, mebibytes(32));
  EXPECT_EQ(config->log_file_size.count * config->log_files, mebibytes(50).count);
  EXPECT_EQ(config->entrypoint, Words());
}

TEST(ContainerConfig, HasNoHardLimitThatMesosWouldHearOf) {
  Site site = kParentSite;
  site.placement.over_memory = cgroups::OverMemory::kThrottle;
  EXPECT_EQ(container_config(sample_plan(), site, {})->memory, Bytes(0));
}

TEST(ContainerConfig, TheGateRunsWhatKubernetesWould) {
  const auto gated = [](Words command, Words args) {
    ContainerPlan plan = sample_plan();
    plan.command = std::move(command);
    plan.args = std::move(args);
    return *container_config(plan, kMoveSite, {.entrypoint = {"entry"}, .command = {"cmd"}});
  };
  EXPECT_EQ(gated({}, {}).entrypoint, (Words{"/.minion-gate", "0::/mesos/ID/"}));
  EXPECT_EQ(gated({}, {}).command, (Words{"entry", "cmd"}));
  EXPECT_EQ(gated({}, {"arg"}).command, (Words{"entry", "arg"}));
  EXPECT_EQ(gated({"own"}, {}).command, (Words{"own"}));
  EXPECT_EQ(gated({"own"}, {"arg"}).command, (Words{"own", "arg"}));
  EXPECT_TRUE(failed_with(container_config(sample_plan(), kMoveSite, {}), "has a command"));
}

TEST(ContainerConfig, AGroupAloneKeepsTheImagesUser) {
  ContainerPlan plan = sample_plan();
  plan.security.run_as_group = 5;
  EXPECT_EQ(container_config(plan, kParentSite, {.user = "www:staff"})->user, "www:5");
  EXPECT_EQ(container_config(plan, kParentSite, {})->user, "0:5");
}

TEST(ContainerConfig, RunsTheImageThatWasCheckedWhateverItsNameMeansNow) {
  ContainerPlan plan = sample_plan();
  plan.image_id = "sha256:checked";
  EXPECT_EQ(container_config(plan, kParentSite, {})->image, "sha256:checked");
}

TEST(ContainerConfig, HasNoOomScoreBelowWhatTheHostAllows) {
  ContainerPlan member = sample_plan();
  member.oom_score_adj = -997;
  ContainerPlan sandbox = sample_plan();
  sandbox.identity.name = kSandboxName;
  Site site = kParentSite;
  EXPECT_EQ(container_config(member, site, {})->oom_score_adj, 0);
  EXPECT_EQ(container_config(sandbox, site, {})->oom_score_adj, 0);
  site.least_oom_score_adj = -999;
  EXPECT_EQ(container_config(member, site, {})->oom_score_adj, -997);
  EXPECT_EQ(container_config(sandbox, site, {})->oom_score_adj, -998);
}

TEST(ContainerConfig, LeavesDockerNoChoiceOfCapabilities) {
  const auto lists = [](Words add, Words drop) {
    ContainerPlan plan = sample_plan();
    plan.security = {.add_capabilities = std::move(add), .drop_capabilities = std::move(drop)};
    const auto config = container_config(plan, kParentSite, {});
    return std::pair(config->add_capabilities, config->drop_capabilities);
  };
  EXPECT_EQ(lists({"net_admin", "KILL", "CAP_SYS_ADMIN", "NOSUCH"}, {"all", "Kill"}),
            std::pair(Words{"NET_ADMIN"}, Words{"ALL"}));
  EXPECT_EQ(lists({"ALL"}, {"ALL"}), std::pair(Words(), Words{"ALL"}));
  EXPECT_EQ(lists({"ALL", "CHOWN"}, {"CAP_CHOWN", "SYS_ADMIN", "NOSUCH"}),
            std::pair(Words{"ALL"}, Words{"CHOWN", "SYS_ADMIN"}));
}

TEST(ReadRecord, AFailedStartHasExited) {
  auto details = sample_details(kParentSite);
  EXPECT_EQ(read_record(details)->container.state, Container::State::kCreated);
  details.error = "port is already allocated";
  EXPECT_EQ(read_record(details)->container.state, Container::State::kExited);
  EXPECT_EQ(read_record(details)->container.exit_code, 128);
}

TEST(ReadRecord, AnOomThatTheContainerOutlivedIsNotItsEnd) {
  auto details = sample_details(kParentSite);
  details.status = "exited";
  details.started = WallTime(1s);
  details.oom_killed = true;
  EXPECT_FALSE(read_record(details)->container.oom_killed);
  details.exit_code = 137;
  EXPECT_TRUE(read_record(details)->container.oom_killed);
}

}  // namespace
}  // namespace minion::executor
