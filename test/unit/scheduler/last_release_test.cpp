#include "support/last_release.h"

#include "common/http/server.h"
#include "common/http/x509.h"
#include "harness.h"
#include "scheduler/model/names.h"
#include "scheduler/shell/election.h"
#include "scheduler/shell/framework_store.h"
#include "scheduler/shell/leader_lease.h"

namespace minion::scheduler {
namespace {

namespace released = test::released;

// An API server that has that release's objects, at the paths where it put them.
class LastReleasesObjects : public testing::Test {
 protected:
  static Task<http::Reply> answer(http::ServerRequest request) {
    const std::string leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/";
    const StringMap files{{"/api/v1/namespaces/kube-system/configmaps/minion.default-scheduler",
                           "api/framework.json"},
                          {leases + "minion.default-scheduler", "api/election.json"},
                          {leases + "minion-leader.default-scheduler", "api/leader.json"}};
    const std::string* file = find_in(files, request.path);
    if (file == nullptr) co_return http::Reply{http::kNotFound, "{}"};
    co_return http::Reply{http::kOk, released::text(*file)};
  }

  Loop loop_;
  const http::Server server_{loop_, http::open_listener("127.0.0.1", 0).value(), answer, {}};
  const kube::Config config_{.server = fmt::format("http://127.0.0.1:{}", server_.port())};
  kube::Client client_{loop_, config_};
};

TEST_F(LastReleasesObjects, TheFrameworksId) {
  FrameworkStore store(client_, "default-scheduler");
  EXPECT_EQ(run_until_done(loop_, store.read()), mesos::FrameworkId(released::kFramework));
}

TEST_F(LastReleasesObjects, TheLeader) {
  const auto read = run_until_done(loop_, read_leader_lease(client_, "default-scheduler"));
  ASSERT_TRUE(test::succeeded(read));
  const Leader& leader = read->value();
  EXPECT_EQ(leader.address, "10.77.0.1:10251");
  EXPECT_EQ(leader.executor.str(), released::kExecutor);
  EXPECT_EQ(leader.renewed, "2027-01-01T04:46:54.492401Z");
  EXPECT_EQ(http::expiry_of(leader.certificate), parse_time("2036-12-29T04:46:43Z").value());
}

Task<std::string> wait_for_other_leader(Loop& loop, const Election& election) {
  const TimePoint deadline = loop.now() + 1min;
  while (election.other_leader().empty() && loop.now() < deadline) co_await sleep(loop, 1ms);
  co_return election.other_leader();
}

TEST_F(LastReleasesObjects, ANewReplicaStandsByWhileAnOldOneLeads) {
  Election election(loop_, config_, {"minion.default-scheduler", "new"},
                    [](const std::string& /*why*/) {});
  const Job contending(loop_, election.win());
  EXPECT_EQ(run_until_done(loop_, wait_for_other_leader(loop_, election)),
            "10.77.0.1:10251_94632644");
}

// A new scheduler starts while the old one's roll waits for the pod `web`.
class LastReleasesCluster : public testing::Test {
 protected:
  LastReleasesCluster() {
    mesos::Agent host = agent("agent-1");
    host.id = agent_;
    host.ip = "10.77.0.11";
    harness_.agents = {host};
    harness_.nodes["agent-1"] = node_;
    harness_.executors[agent_] = {mesos::ExecutorId(released::kExecutor),
                                  std::make_shared<const Json>(Json::object())};
    harness_.put_pod(released::json("api/pod.json"));
    Settings settings = test_settings();
    settings.issues_certificates = true;
    harness_.restart(settings);
    harness_.update({agent_, {task_}},
                    {.state = mesos::TaskState::kRunning, .reason = "REASON_RECONCILIATION"});
  }

  const mesos::AgentId agent_{released::kAgent};
  const mesos::TaskId task_{released::kWebTask};
  const NodePointer node_ = std::make_shared<Node>(decode_node(released::json("api/node.json")));
  CoreHarness harness_{{}};
};

TEST_F(LastReleasesCluster, ThePodKeepsItsTask) {
  const TrackedTask* task = harness_.core().tasks().find(task_);
  ASSERT_NE(task, nullptr);
  EXPECT_EQ(task->pod().str(), released::kWebUid);
  EXPECT_EQ(task->agent(), agent_);
  EXPECT_EQ(task->stage, TrackedTask::Stage::kStarted);
  EXPECT_EQ(task->binding, TrackedTask::Binding::kWritten);
  EXPECT_THAT(harness_.take<mesos::call::Kill>(), testing::IsEmpty());

  const mesos::Amounts held =
      mesos::decode_resources(released::json("mesos/task.json")["resources"])
          .groups()
          .at(0)
          .amounts;
  EXPECT_EQ(task->size().cpu.count, held.cpu.count);
  EXPECT_EQ(task->size().memory.count, held.memory.count);
}

TEST_F(LastReleasesCluster, TheNodeKeepsItsAgentAndItsRollGoesOn) {
  const NodePlan plan = harness_.plan("agent-1");
  for (const auto& [key, value] : node_->meta.annotations) {
    if (!key.starts_with(contract::kPrefix)) continue;
    EXPECT_THAT(plan.annotations, testing::Contains(testing::Pair(key, value)));
  }
  EXPECT_THAT(plan.labels, testing::Contains(testing::Pair(kOutdatedLabel, "true")));
  EXPECT_TRUE(harness_.nodes["agent-1"]->cordoned);
  EXPECT_THAT(harness_.evictions(1min), testing::ElementsAre("web"));
}

}  // namespace
}  // namespace minion::scheduler
