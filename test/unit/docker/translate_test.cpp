#include "executor/runtime/docker/translate.h"

#include "docker/samples.h"
#include "executor/runtime/docker/sandboxes.h"
#include "support/results.h"

namespace minion::executor::docker {
namespace {

using namespace test;
using Words = std::vector<std::string>;

const HostSettings kParentHost = sample_host(CgroupPlan::Method::kParent);
const HostSettings kMoveHost = sample_host(CgroupPlan::Method::kMove);

TEST(ContainerLabels, CarryAllThatTheNextExecutorNeeds) {
  HostSettings host = kMoveHost;
  host.cgroup_plan.over_memory = cgroups::OverMemory::kThrottle;
  const auto record = read_record(sample_details(host));
  ASSERT_TRUE(record);
  EXPECT_EQ(record->container.identity, sample_config().identity);
  EXPECT_EQ(record->cgroup_plan, host.cgroup_plan);
  EXPECT_EQ(record->container.limits.cpu, Millicpu(500));
  EXPECT_EQ(record->container.limits.memory, mebibytes(32));
  EXPECT_EQ(record->placement, (Placement{"/mesos/ID/poduid", "/mesos/ID/poduid/leaf"}));
}

TEST(ContainerLabels, FromBeforePodsHadCgroupsNameAChildOfTheExecutors) {
  auto details = sample_details(kMoveHost);
  for (const char* key : {"minion.pod-cgroup", "minion.container-cgroup", "minion.uncounted"}) {
    EXPECT_EQ(details.labels.erase(key), 1);
  }
  EXPECT_EQ(read_record(details)->cgroup(), "/mesos/ID/c1");
  // Its image may have brought any label.
  details.labels["minion.pod-cgroup"] = "/system.slice";
  details.labels["minion.container-cgroup"] = "/system.slice/ssh.service";
  EXPECT_EQ(read_record(details)->cgroup(), "/mesos/ID/c1");
}

TEST(ContainerLabels, ThatAreNotSurelyOursAreIgnored) {
  for (const auto& [key, value] : StringMap{{"minion.version", "2"},
                                            {"minion.instance", "../.."},
                                            {"minion.root-dir", "relative"},
                                            {"minion.cgroup", "/mesos/../system.slice"}}) {
    auto details = sample_details(kParentHost);
    details.labels.at(key) = value;
    EXPECT_FALSE(labels_of(details)) << key;
  }
  auto from_committed_image = sample_details(kParentHost);
  from_committed_image.name = "somebodys_copy";
  EXPECT_FALSE(labels_of(from_committed_image));
}

// A minion that spelt it otherwise would not know the containers of the one before it.
TEST(ContainerName, NeverChanges) {
  EXPECT_EQ(sample_details(kParentHost).name, "minion_app_web_shop_17217979dac7f88a_3");
}

TEST(CreateRequest, StartsBeneathTheCgroupWithItsLimitsAndBoundedLogs) {
  const auto config = request_for(sample_config(), kParentHost, {});
  EXPECT_EQ(config->cgroup_parent, "/mesos/ID/poduid");
  EXPECT_EQ(config->resources.cpu_shares, 256);
  EXPECT_EQ(config->resources.cpu_quota, 50ms);
  EXPECT_EQ(config->resources.memory, mebibytes(32));
  EXPECT_EQ(config->log_file_size.count * config->log_files, mebibytes(50).count);
  EXPECT_EQ(config->entrypoint, Words());
}

TEST(CreateRequest, CarriesAppArmorAndSeLinuxAndRelabelsOnlyUnderSeLinux) {
  ContainerConfig config = sample_config();
  config.security.app_armor = {kube::SecurityProfile::Type::kLocalhost, "web"};
  config.security.selinux = {{"level", "s0:c1,c2"}};
  config.mounts = {
      {.host_path = "/own", .container_path = "/a", .read_only = true, .relabel = true},
      {.host_path = "/host", .container_path = "/b"}};
  const auto host_config = [&](bool selinux) {
    const auto request = container_request(config, kParentHost, {}, {}, {.selinux = selinux});
    return request ? Json(encode(*request)["HostConfig"]) : Json(request.error().message);
  };
  const Json labelled = host_config(true);
  EXPECT_EQ(labelled["SecurityOpt"].strings(), (Words{"apparmor=web", "label=level:s0:c1,c2"}));
  EXPECT_EQ(labelled["Binds"].strings(), Words{"/own:/a:Z,ro,rprivate"});
  EXPECT_EQ(labelled["Mounts"].size(), 1);
  EXPECT_EQ(host_config(false)["Mounts"].size(), 2);
  config.mounts[0].container_path = "/a:rw";
  EXPECT_TRUE(contains(host_config(true).dump(), "has a colon"));
}

TEST(CreateRequest, HasNoHardLimitThatMesosWouldHearOf) {
  HostSettings host = sample_host(CgroupPlan::Method::kMoveDown);
  host.cgroup_plan.over_memory = cgroups::OverMemory::kThrottle;
  EXPECT_EQ(request_for(sample_config(), host, {.command = {"sh"}})->resources.memory, Bytes(0));
  EXPECT_EQ(request_for(sample_config(), host, {.command = {"sh"}})->cgroup_parent, "/mesos/ID");
}

TEST(CreateRequest, TheGateRunsWhatKubernetesWould) {
  const auto gated = [](Words command, Words args) {
    ContainerConfig wanted = sample_config();
    wanted.command = std::move(command);
    wanted.args = std::move(args);
    return *request_for(wanted, kMoveHost, {.entrypoint = {"entry"}, .command = {"cmd"}});
  };
  EXPECT_EQ(gated({}, {}).entrypoint, (Words{"/.minion-gate", "0::/mesos/ID/poduid/leaf"}));
  EXPECT_EQ(gated({}, {}).command, (Words{"entry", "cmd"}));
  EXPECT_EQ(gated({}, {"arg"}).command, (Words{"entry", "arg"}));
  EXPECT_EQ(gated({"own"}, {}).command, (Words{"own"}));
  EXPECT_EQ(gated({"own"}, {"arg"}).command, (Words{"own", "arg"}));
  EXPECT_TRUE(failed_with(request_for(sample_config(), kMoveHost, {}), "has a command"));
}

TEST(CreateRequest, AGroupAloneKeepsTheImagesUser) {
  ContainerConfig wanted = sample_config();
  wanted.security.run_as_group = 5;
  EXPECT_EQ(request_for(wanted, kParentHost, {.user = "www:staff"})->user, "www:5");
  EXPECT_EQ(request_for(wanted, kParentHost, {})->user, "0:5");
}

TEST(CreateRequest, RunsTheImageThatWasCheckedWhateverItsNameMeansNow) {
  ContainerConfig wanted = sample_config();
  wanted.image_id = "sha256:checked";
  EXPECT_EQ(request_for(wanted, kParentHost, {})->image, "sha256:checked");
}

TEST(CreateRequest, HasNoOomScoreBelowWhatTheHostAllows) {
  ContainerConfig container = sample_config();
  container.oom_score_adj = -997;
  const SandboxConfig sandbox{{.name = std::string(kSandboxName)}};
  HostSettings host = kParentHost;
  EXPECT_EQ(request_for(container, host, {})->oom_score_adj, 0);
  EXPECT_EQ(sandbox_request(sandbox, host, {}).oom_score_adj, 0);
  host.least_oom_score_adj = -999;
  EXPECT_EQ(request_for(container, host, {})->oom_score_adj, -997);
  EXPECT_EQ(sandbox_request(sandbox, host, {}).oom_score_adj, -998);
}

TEST(CreateRequest, LeavesDockerNoChoiceOfCapabilities) {
  const auto lists = [](Words add, Words drop) {
    ContainerConfig wanted = sample_config();
    wanted.security = {.add_capabilities = std::move(add), .drop_capabilities = std::move(drop)};
    const auto config = request_for(wanted, kParentHost, {});
    return std::pair(config->add_capabilities, config->drop_capabilities);
  };
  EXPECT_EQ(lists({"net_admin", "KILL", "CAP_SYS_ADMIN", "NOSUCH"}, {"all", "Kill"}),
            std::pair(Words{"NET_ADMIN"}, Words{"ALL"}));
  EXPECT_EQ(lists({"ALL"}, {"ALL"}), std::pair(Words(), Words{"ALL"}));
  EXPECT_EQ(lists({"ALL", "CHOWN"}, {"CAP_CHOWN", "SYS_ADMIN", "NOSUCH"}),
            std::pair(Words{"ALL"}, Words{"CHOWN", "SYS_ADMIN"}));
}

TEST(SandboxError, NamesTheHostPortThatIsInUseInEachOfDockersWordings) {
  const std::vector<kube::ContainerPort> ports{{.container_port = 81, .host_port = 80},
                                               {.container_port = 80, .host_port = 31000}};
  for (const char* message :
       {"Bind for 0.0.0.0:31000 failed: port is already allocated",
        "listen tcp4 0.0.0.0:31000: bind: address already in use",
        "failed to bind host port for 0.0.0.0:31000:172.17.0.2:80/tcp: address already in use",
        "failed to bind host port 0.0.0.0:31000/tcp: address already in use"}) {
    EXPECT_EQ(find_port_in_use(message, ports), 31000) << message;
  }
  EXPECT_EQ(find_port_in_use("Bind for 0.0.0.0:8080 failed: port is already allocated", ports),
            std::nullopt);
  EXPECT_EQ(find_port_in_use("no route to 10.0.0.1:31000 ", ports), std::nullopt);
}

TEST(ReadRecord, AFailedStartHasExited) {
  auto details = sample_details(kParentHost);
  EXPECT_EQ(read_record(details)->container.state, Container::State::kCreated);
  details.error = "port is already allocated";
  EXPECT_EQ(read_record(details)->container.state, Container::State::kExited);
  EXPECT_EQ(read_record(details)->container.exit_code, 128);
}

TEST(ReadRecord, AnOomThatTheContainerOutlivedIsNotItsEnd) {
  auto details = sample_details(kParentHost);
  details.status = "exited";
  details.started = WallTime(1s);
  details.oom_killed = true;
  EXPECT_FALSE(read_record(details)->container.oom_killed);
  details.exit_code = 137;
  EXPECT_TRUE(read_record(details)->container.oom_killed);
}

}  // namespace
}  // namespace minion::executor::docker
