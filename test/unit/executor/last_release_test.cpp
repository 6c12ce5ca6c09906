#include "support/last_release.h"

#include <gmock/gmock.h>

#include "common/base/encoding.h"
#include "common/contract/node_file.h"
#include "common/http/x509.h"
#include "common/kube/kubeconfig.h"
#include "common/net/pod_bridges.h"
#include "executor/instance/lock.h"
#include "executor/mesos/run_file.h"
#include "executor/mesos/task_store.h"
#include "executor/node/certificate_manager.h"
#include "executor/pods/journal.h"
#include "executor/pods/static_pod_source.h"
#include "executor/runtime/containment/notes.h"
#include "static-pods/node_pod.h"
#include "static-pods/state_file.h"
#include "support/results.h"
#include "test/fakes/timeline.h"

namespace minion::executor {
namespace {

namespace released = test::released;

class LastRelease : public testing::Test {
 protected:
  // That release's default limits were its default requests too.
  static contract::Placement placement_of(const std::string& uid, const std::string& name) {
    return {.pod_uid = kube::Uid(uid),
            .pod_namespace = "default",
            .pod_name = name,
            .node_name = "agent-1",
            .node_ip = "10.77.0.11",
            .offer = mesos::OfferId("e7a677b0-5a56-4086-919b-8e2f900ef5fb-O0"),
            .defaults = {{Millicpu(250), mebibytes(64)}, {Millicpu(250), mebibytes(64)}}};
  }

  static contract::Placement placement_of_web() {
    contract::Placement placement = placement_of(released::kWebUid, "web");
    placement.ports = {{"http", "TCP", 8080, 31000}, {"dns", "UDP", 53, 31053, "10.77.0.11"}};
    return placement;
  }

  TaskStore open_tasks() const { return TaskStore::open(root_.path(), Random(1)).value(); }

  const released::Copy root_{"sandbox"};
  const mesos::TaskId web_task_{released::kWebTask};
  fakes::Timeline timeline_;
  fakes::SimulatedLoop loop_{timeline_, 1};
};

TEST_F(LastRelease, ARunningTask) {
  const TaskStore store = open_tasks();
  EXPECT_THAT(store.damage(), testing::IsEmpty());
  EXPECT_EQ(store.records().size(), 2);
  const TaskRecord& record = store.records().at(web_task_);
  EXPECT_EQ(record.task.name, "web.default.pod");
  EXPECT_EQ(record.task.agent.str(), released::kAgent);
  EXPECT_EQ(record.received, parse_time("2027-01-01T04:46:44.774Z").value());
  EXPECT_EQ(record.state, mesos::TaskState::kRunning);
  EXPECT_TRUE(record.has_had_pod && record.agent_has_update);
  EXPECT_FALSE(record.killed || record.kill_grace);
  EXPECT_THAT(record.unacknowledged, testing::IsEmpty());

  contract::Placement placement = placement_of_web();
  placement.annotations = {{"k8s.mesosphere.io/portName_TCP_http", "31000"},
                           {"k8s.mesosphere.io/portName_UDP_dns", "31053"},
                           {"k8s.mesosphere.io/port_TCP_8080", "31000"},
                           {"k8s.mesosphere.io/port_UDP_53", "31053"}};
  EXPECT_EQ(record.placement, placement);
}

// The record has no size. Its memoryBytes is the task's limit, which may be more than Mesos holds.
TEST_F(LastRelease, ATaskHasItsSizeOnceItsPodIsKnown) {
  const contract::CpuAndMemory size{Millicpu(100), mebibytes(32)};
  open_tasks().note_pod(web_task_, size);
  EXPECT_EQ(open_tasks().records().at(web_task_).size(), size);
}

TEST_F(LastRelease, ATaskWhoseEndIsNotAcknowledged) {
  const std::string uid = "4dfa4a20-ea6e-4b7e-a34c-bfeab4ad611b";
  const mesos::TaskId id("pod." + uid + ".693e81299994");
  const TaskRecord record = open_tasks().records().at(id);
  EXPECT_EQ(contract::pod_of_task(id), kube::Uid(uid));
  EXPECT_EQ(record.placement, placement_of(uid, "job"));
  EXPECT_EQ(record.state, mesos::TaskState::kFinished);
  const mesos::TaskStatus update{.task = id,
                                 .state = mesos::TaskState::kFinished,
                                 .data = R"({"version":1,"ending":"pod-ended"})",
                                 .uuid = base64_decode("5bse0aj8SeOcYbLfuGVA/g==").value()};
  ASSERT_THAT(record.unacknowledged, testing::ElementsAre(update));
  EXPECT_EQ(contract::decode_end_reason(record.unacknowledged[0].data),
            contract::TaskEndReason::kPodEnded);
}

TEST_F(LastRelease, APodsAnnotationsAreEnoughToRepairItsTask) {
  root_.write("tasks/09a7c93ab4e6a548773aaa6326ad64ed.json", "");
  contract::Placement placement = placement_of_web();
  placement.offer = {};
  TaskStore store = open_tasks();
  const kube::Pod pod = kube::decode_pod(released::json("api/pod.json"));
  ASSERT_TRUE(store.repair(pod, placement.defaults, WallTime()));
  EXPECT_EQ(store.records().at(web_task_).placement, placement);
}

TEST_F(LastRelease, TheJournal) {
  const Journal journal(root_.path("pods/") + released::kWebUid);
  const std::map<ContainerId, ProbeResults> results{
      {ContainerId("4b2f0d6af78b3487cdc0d534380f286fe809d53560e5cd17e5a99683c10c42de"),
       {true, true, true, true, std::string(ProbeResults::kLiveness)}},
      {ContainerId("fe6eca0da55332027a0b6067547f71fc7c74fd6c7555de67b2e5c605adcba62b"),
       {true, true, true, false, ""}}};
  EXPECT_EQ(journal.probe_results(), results);

  kube::Pod pod;
  pod.spec.containers.emplace_back().name = "main";
  const auto restored = journal.with_allocated_resources(pod);
  ASSERT_TRUE(restored);
  const kube::Container& container = restored->spec.containers.at(0);
  EXPECT_EQ(container.requests, (kube::ResourceList{Millicpu(100), mebibytes(16)}));
  EXPECT_EQ(container.limits, (kube::ResourceList{Millicpu(200), mebibytes(32)}));
}

TEST_F(LastRelease, AContainersNote) {
  const ContainerId id("fe9d4393592de343c63acffa0acd97948ed5a99081426cf11076a312a64908ba");
  EXPECT_EQ(Notes(root_.path("containers")).get(id), Note{.saw_oom = true});
}

TEST_F(LastRelease, TheRunFile) {
  const auto run = claim_root_dir(root_.path(), released::sandbox());
  ASSERT_TRUE(test::succeeded(run));
  EXPECT_EQ(run->sandbox, released::sandbox());
  EXPECT_EQ(run->shutdown_began, parse_time("2027-01-01T04:46:59.395Z").value());
  EXPECT_EQ(open_tasks().records().size(), 2);
}

TEST_F(LastRelease, TheClaimKeepsTheTasksIfTheRunFileIsDamaged) {
  root_.write("run.json", "");
  ASSERT_TRUE(test::succeeded(claim_root_dir(root_.path(), root_.path())));
  EXPECT_EQ(open_tasks().records().size(), 2);
}

TEST_F(LastRelease, TheNodeFile) {
  const contract::NodeIdentity node{
      "agent-1", "10.77.0.11", "31000-32000",
      fmt::format("/run/minion/pods/{}/credentials/kubeconfig", released::kInstance)};
  EXPECT_EQ(contract::read_node_file(root_.path()).value(), node);
}

TEST_F(LastRelease, TheLock) {
  EXPECT_EQ(read_lock_state({.id = released::kInstance, .root_dir = root_.path()}),
            LockState::kAbandoned);
  EXPECT_EQ(read_lock_state({.id = "other", .root_dir = root_.path()}), LockState::kTakenOver);
}

// A static pod whose UID changed would be restarted.
TEST_F(LastRelease, TheStaticPodsThatMesosBroughtKeepTheirUids) {
  ASSERT_TRUE(test::succeeded(remove_tree(root_.path("static-pods"))));
  Options options;
  options.node.root_dir = root_.path();
  const StaticPodSource source(loop_, options, true, std::nullopt, [] {});
  EXPECT_TRUE(source.complete());
  EXPECT_THAT(source.problems(), testing::IsEmpty());
  ASSERT_EQ(source.manifests().size(), 1);
  EXPECT_EQ(static_pods::pod_on_node(*source.manifests()[0], "agent-1").meta.uid.str(),
            "4a1c7b289355f69c7bc6540bbde86520");
  EXPECT_EQ(read_file(root_.path("static-pods/logger.yaml")).value(),
            released::text("sandbox/static-pods/logger.yaml"));
}

TEST_F(LastRelease, TheLastGoodManifestsKeepTheirUids) {
  const released::Copy root("without-mesos");
  const auto state = static_pods::load_state(root.path(), "/etc/minion/pods").value();
  ASSERT_TRUE(state);
  EXPECT_FALSE(state->single_file);
  EXPECT_EQ(state->files,
            (static_pods::Files{{"cache.yaml", released::text("without-mesos/cache.yaml")}}));
  const static_pods::Manifest manifest = static_pods::read_manifests(state->files).manifests.at(0);
  EXPECT_EQ(static_pods::pod_on_node(manifest, "node-1").meta.uid.str(), released::kCacheUid);
}

TEST_F(LastRelease, TheBridgeOfANamedNetwork) {
  EXPECT_THAT(read_pod_bridges(released::Copy("runtime").path()), testing::Contains("pods0"));
}

TEST_F(LastRelease, TheCredentialsAreUsedUntilTheirRenewalIsDue) {
  const released::Copy directory(fmt::format("runtime/pods/{}/credentials", released::kInstance));
  const http::KeyPair made = http::make_self_signed({"agent-1"}).value();
  std::string stored = read_file(directory.path("kubeconfig")).value();
  const std::string_view removed = "REMOVED";
  stored.replace(stored.find(removed), removed.size(), base64_encode(made.key_pem));
  directory.write("serving.pem", made.certificate_pem + made.key_pem);
  const auto config = kube::load_kubeconfig(directory.write("kubeconfig", stored));
  ASSERT_TRUE(test::succeeded(config));
  EXPECT_EQ(config->server, "https://10.77.0.1:6443");
  EXPECT_EQ(config->tls.key_pem, made.key_pem);
  EXPECT_EQ(http::expiry_of(config->tls.ca_pem), parse_time("2028-01-01T04:46:37Z").value());

  timeline_.run_for(parse_time("2027-01-04T10:01:14Z").value() - timeline_.wall() - 2s);
  int applications = 0;
  const CertificateManager manager(
      loop_, directory.path(), "agent-1",
      {.send = [&](const std::string& /*message*/) { ++applications; }, .changed = [] {}});
  EXPECT_EQ(manager.expiry(), parse_time("2027-01-08T04:41:44Z").value());
  timeline_.run_for(1s);
  EXPECT_EQ(applications, 0);
  timeline_.run_for(1001ms);
  EXPECT_EQ(applications, 1);
}

}  // namespace
}  // namespace minion::executor
