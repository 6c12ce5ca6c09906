// Extension tasks, and the reports in which executors ask for them.
#include "harness.h"
#include "scheduler/core/extensions/grant.h"
#include "scheduler/web/report.h"

namespace minion::scheduler {
namespace {

using contract::CpuAndMemory;
using contract::ExtensionRequest;
using mesos::TaskState;
using test::contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

CpuAndMemory sized(std::int64_t millicpu, std::int64_t mebi) {
  return {Millicpu(millicpu), mebibytes(mebi)};
}

ExtensionRequest growth(const std::string& owner, std::int64_t mebi, const char* token = "t1") {
  return {{kube::Uid(owner), token, sized(0, mebi)}, true};
}

ExtensionRequest resize(const std::string& owner, CpuAndMemory size, const char* token = "t1") {
  return {{kube::Uid(owner), token, size}, false};
}

TEST(Grants, AreWholeUnlessTheRequestIsDivisible) {
  const std::vector<std::tuple<ExtensionRequest, CpuAndMemory, std::optional<CpuAndMemory>>> cases =
      {{growth("", 100), sized(0, 500), sized(0, 100)},
       {growth("", 100), sized(1000, 40), sized(0, 40)},
       {growth("", 100), sized(1000, 15), std::nullopt},
       {growth("", 4), sized(-500, 4), sized(0, 4)},
       {resize("", sized(500, 100)), sized(500, 100), sized(500, 100)},
       {resize("", sized(500, 100)), sized(499, 900), std::nullopt},
       {resize("", sized(500, 100)), sized(900, 99), std::nullopt}};
  for (const auto& [request, free, expected] : cases) {
    EXPECT_EQ(size_of_grant(request, free), expected) << free.cpu.str() << " " << free.memory.str();
  }
}

// The pod "web" runs on agent a, with 250m and 68Mi.
class Extensions : public testing::Test {
 protected:
  void report(std::vector<ExtensionRequest> requests, const std::string& from = "a",
              const std::string& executor = "minion-1") {
    const contract::UsageReport usage{
        {{kube::Uid("web"), sized(250, 68), mebibytes(150), sized(250, 68)}}, std::move(requests)};
    harness_.event(mesos::event::Message{mesos::AgentId(from), mesos::ExecutorId(executor),
                                         contract::encode_usage_report(usage)});
  }
  std::vector<Launch> launches(const std::string& role = "*") {
    harness_.pass(1s);
    harness_.offer(role);
    return harness_.take_launches();
  }
  void start(const Launch& task) {
    harness_.update(task, {.state = TaskState::kRunning, .source = "SOURCE_EXECUTOR", .uuid = "u"});
  }
  Launch extend(const ExtensionRequest& request) {
    report({request});
    Launch task = launches().at(0);
    start(task);
    report({});
    return task;
  }
  void reconcile(std::vector<Launch> tasks) {
    tasks.push_back(harness_.minion_tasks.at(mesos::AgentId("a")));
    for (const Launch& each : tasks) {
      harness_.update(each, {.state = TaskState::kRunning, .reason = "REASON_RECONCILIATION"});
    }
  }
  Report page() { return {harness_.core(), {}, harness_.now()}; }

  CoreHarness harness_;
  Launch web_ = harness_.settle(pod_json("web"));
};

TEST_F(Extensions, HoldHundredsOfNodePortsAndLeaveTheMinionRoomToGrow) {
  mesos::ResourceGroup more;
  more.amounts.ports.add({31010, 32000});
  harness_.agents[0].resources.add(more);
  harness_.poll_master();
  std::vector<ExtensionRequest> ports;
  for (int port = 31000; port < 31300; ++port) {
    ports.push_back({{.token = std::to_string(port), .port = port}});
  }
  report(ports);
  EXPECT_THAT(launches(), SizeIs(300));
  report({growth("", 64)});
  EXPECT_THAT(launches(), SizeIs(1));
}

TEST_F(Extensions, ARequestRevivesOffersAndGetsOneTaskAndAnEvent) {
  report({growth("web", 128)});
  const std::vector<Launch> tasks = launches();
  EXPECT_THAT(harness_.take<mesos::call::Revive>(), SizeIs(1));
  ASSERT_THAT(tasks, SizeIs(1));
  EXPECT_EQ(tasks[0].task.id.str(), "extension.web.t1.0m.128Mi");
  EXPECT_EQ(tasks[0].task.resources.total(), (mesos::Amounts{.memory = mebibytes(128)}));
  EXPECT_THAT(harness_.take<mesos::call::Suppress>(), SizeIs(1));

  start(tasks[0]);
  EXPECT_THAT(harness_.take<mesos::call::Acknowledge>(), SizeIs(1));
  EXPECT_EQ(harness_.take<action::RecordEvent>().at(0).message,
            "took another 128Mi of memory from Mesos for the pod, which now holds 250m of CPU and "
            "196Mi of memory");
  harness_.update(tasks[0], {.state = TaskState::kFinished, .source = "SOURCE_EXECUTOR"});
  for (int i = 0; i < 10; ++i) {
    report({growth("web", 128 + i)});
    harness_.pass(4s);
    EXPECT_THAT(launches(), IsEmpty());
  }
}

TEST_F(Extensions, ATaskHasALimitOnlyForWhatItHolds) {
  report({growth("web", 128)});
  harness_.offer();
  const Json call = mesos::encode_scheduler_call(mesos::FrameworkId("f"),
                                                 harness_.take<mesos::call::Accept>().at(0));
  const JsonView task =
      call["accept"]["operations"].items().at(0)["launch"]["task_infos"].items().at(0);
  EXPECT_EQ(task["limits"].dump(), R"({"mem":{"value":"Infinity"}})");
}

TEST_F(Extensions, ALaunchThatIsDroppedIsRepeatedAfterAWait) {
  report({growth("web", 128)});
  harness_.update(launches().at(0), {.state = TaskState::kDropped, .source = "SOURCE_MASTER"});
  report({growth("web", 128)});
  EXPECT_THAT(launches(), IsEmpty());
  harness_.pass(10s);
  report({growth("web", 128)});
  EXPECT_THAT(launches(), SizeIs(1));
}

TEST_F(Extensions, ComeBeforeWaitingPodsAndTakeWhatThereIs) {
  harness_.held_by_others[mesos::AgentId("a")].add(resource_group(0, 8192 - 132 - 100));
  harness_.put_pod(pod_json("urgent", "'priority': 1000"));
  report({resize("", sized(0, 101)), growth("web", 128)});
  const std::vector<Launch> tasks = launches();
  ASSERT_THAT(tasks, SizeIs(1));
  EXPECT_EQ(tasks[0].task.id.str(), "extension.web.t1.0m.100Mi");
}

TEST_F(Extensions, ShareAnAcceptWithPods) {
  harness_.put_pod(pod_json("next"));
  report({growth("web", 128), growth("", 32, "t2")});
  harness_.pass(1s);
  harness_.offer();
  const auto accepts = harness_.take<mesos::call::Accept>();
  ASSERT_THAT(accepts, SizeIs(1));
  EXPECT_THAT(accepts[0].tasks, SizeIs(3));
}

TEST_F(Extensions, AreOnlyForTheSendersOwnPodsAndWellFormedRequests) {
  harness_.agents.push_back(agent("b"));
  harness_.poll_master();
  ASSERT_EQ(harness_.settle(pod_json("other")).agent.str(), "b");
  report({growth("web", 64)}, "b");
  report({growth("web", 64)}, "nowhere");
  report({growth("web", 64)}, "a", "another-executor");
  EXPECT_THAT(launches(), IsEmpty());
  report({growth("gone", 64), growth("web", 0), growth("", 64, "a/b")});
  EXPECT_THAT(launches(), IsEmpty());
  EXPECT_THAT(harness_.take<mesos::call::Revive>(), IsEmpty());
}

TEST_F(Extensions, ARequestWaitsForRoomUntilItIsNoLongerRepeated) {
  harness_.held_by_others[mesos::AgentId("a")].add(resource_group(7, 0));
  for (int i = 0; i < 10; ++i) {
    report({resize("web", sized(2000, 0))});
    EXPECT_THAT(launches(), IsEmpty());
    harness_.pass(4s);
  }
  EXPECT_THAT(harness_.take<mesos::call::Revive>(), SizeIs(1));
  EXPECT_THAT(harness_.take<mesos::call::Suppress>(), IsEmpty());
  EXPECT_EQ(page().why("default", "web")["resources"]["millicpu"]["wanted"].integer(), 2000);
  harness_.pass(15s);
  EXPECT_THAT(harness_.take<mesos::call::Suppress>(), SizeIs(1));
  harness_.held_by_others.clear();
  EXPECT_THAT(launches(), IsEmpty());
}

TEST_F(Extensions, AResizeThatIsLoweredAsksForOffersAgain) {
  harness_.held_by_others[mesos::AgentId("a")].add(resource_group(7, 0));
  report({resize("web", sized(2000, 0))});
  EXPECT_THAT(launches(), IsEmpty());
  harness_.pass(4s);
  harness_.forget_actions();
  report({resize("web", sized(100, 0))});
  harness_.pass(2s);
  EXPECT_THAT(harness_.take<mesos::call::Revive>(), SizeIs(1));
}

TEST_F(Extensions, AResizeLeavesTheRoomThatPreemptionHasMade) {
  const Launch low = harness_.settle(pod_json("low", requests("7")));
  harness_.place(pod_json("high", requests("6") + ", 'priority': 10"));
  ASSERT_THAT(harness_.evictions(), ElementsAre("low"));
  harness_.end(low);
  report({resize("web", sized(4000, 0))});
  const std::vector<Launch> tasks = launches();
  ASSERT_THAT(tasks, SizeIs(1));
  EXPECT_EQ(tasks[0].placement.pod_name, "high");
}

TEST_F(Extensions, OneThatIsTooLargeIsKilledIfItsReplacementFindsNoRoomForAMinute) {
  const ExtensionRequest first = growth("web", 6000);
  const Launch large = extend(first);
  ExtensionRequest replacement = resize("web", sized(0, 3000), "t2");
  replacement.expendable = {first.extension};
  for (int reports = 0; reports < 12; ++reports) {
    report({replacement});
    EXPECT_THAT(launches(), IsEmpty());
    harness_.pass(4s);
  }
  EXPECT_THAT(harness_.take<mesos::call::Kill>(), IsEmpty());
  report({replacement});
  const auto kills = harness_.take<mesos::call::Kill>();
  ASSERT_THAT(kills, SizeIs(1));
  EXPECT_EQ(kills[0].task, large.task.id);
}

TEST_F(Extensions, AreAskedAboutWhenTheirAgentReturnsAfterTheSchedulerHasStarted) {
  extend(growth("web", 128));
  const std::vector<mesos::Agent> agents = std::exchange(harness_.agents, {});
  harness_.restart();
  harness_.forget_actions();
  harness_.agents = agents;
  harness_.pass(2s);
  harness_.poll_master();
  EXPECT_THAT(harness_.take<mesos::call::Reconcile>(),
              testing::Contains(testing::Field(&mesos::call::Reconcile::tasks, IsEmpty())));
}

TEST_F(Extensions, ComeFromTheOwnersRoles) {
  harness_.agents[0].resources.add(resource_group(1, 1024, "big"));
  Settings settings = test_settings();
  settings.framework_roles = {"*", "big"};
  harness_.restart(settings);
  reconcile({web_});
  harness_.put_pod(pod_json("rich", "", "'annotations': {'k8s.mesosphere.io/roles': 'big'}"));
  harness_.bind(launches("big").at(0),
                pod_json("rich", "", "'annotations': {'k8s.mesosphere.io/roles': 'big'}"));
  report({growth("web", 64), growth("rich", 2000, "t2")});
  const std::vector<Launch> tasks = launches("big");
  ASSERT_THAT(tasks, SizeIs(2));
  EXPECT_EQ(tasks[0].task.resources.available_to({"*"}).memory, mebibytes(64));
  EXPECT_EQ(tasks[1].task.id.str(), "extension.rich.t2.0m.956Mi");
}

TEST_F(Extensions, KeepWithinTheCpuThatCgroupV2Takes) {
  harness_.agents[0].resources.add(resource_group(200, 0));
  harness_.poll_master();
  extend(resize("web", sized(99'000, 0)));
  report({resize("web", sized(501, 0), "t2")});
  EXPECT_THAT(launches(), IsEmpty());
  EXPECT_TRUE(contains(harness_.place(pod_json("next", requests("501m"))), "only 100 in all"));
  report({resize("web", sized(500, 0), "t3")});
  EXPECT_THAT(launches(), SizeIs(1));
}

TEST_F(Extensions, OneOwnerCannotUseUpTheExecutorsTasks) {
  for (int i = 0; i < 100; ++i) extend(resize("web", sized(1, 0), std::to_string(i).c_str()));
  report({resize("web", sized(1, 0)), growth("", 32, "t2")});
  const std::vector<Launch> tasks = launches();
  ASSERT_THAT(tasks, SizeIs(1));
  EXPECT_EQ(tasks[0].task.id.str(), "extension.minion.t2.0m.32Mi");
}

TEST_F(Extensions, AreKnownToTheNextSchedulerWhichNeitherKillsNorRepeatsThem) {
  const Launch task = extend(growth("web", 128));
  harness_.restart();
  reconcile({task, web_});
  report({growth("web", 128)});
  EXPECT_THAT(launches(), IsEmpty());
  harness_.pass(1h);
  EXPECT_THAT(harness_.take<mesos::call::Kill>(), IsEmpty());
  EXPECT_EQ(page().why("default", "web")["resources"]["memoryBytes"],
            json(fmt::format("{{'requested': {}, 'held': {}}}", 68 << 20, 196 << 20)));
}

TEST_F(Extensions, CountInWhatPreemptionFrees) {
  extend(growth("web", 6000));
  harness_.place(pod_json("high", requests("1", "7Gi") + ", 'priority': 10"));
  EXPECT_THAT(harness_.evictions(), ElementsAre("web"));
}

TEST_F(Extensions, APodThatHasShrunkStillFreesItsWholeTask) {
  const Launch task = harness_.run("large", requests("6", "1Gi"));
  harness_.show_bound(task, requests("100m"));
  harness_.restart();
  reconcile({task, web_});
  EXPECT_EQ(page().largest_excesses().items().at(0)["name"].text(), "large");
  harness_.place(pod_json("high", requests("5") + ", 'priority': 10"));
  EXPECT_THAT(harness_.evictions(), ElementsAre("large"));
}

TEST_F(Extensions, OfTheMinionDoNotKeepItFromIdlingOut) {
  harness_.end(web_);
  harness_.pass(15min);
  extend(growth("", 64));
  harness_.evictions(6min);
  EXPECT_THAT(harness_.take<mesos::call::Shutdown>(), SizeIs(1));
  report({growth("", 64, "t2")});
  EXPECT_THAT(launches(), IsEmpty());
}

TEST_F(Extensions, ShowInTheStatusAndTheMetrics) {
  extend(growth("web", 128));
  EXPECT_EQ(page().largest_excesses().items().at(0)["resources"]["memoryBytes"],
            json(fmt::format("{{'requested': {}, 'held': {}, 'used': {}}}", 68 << 20, 196 << 20,
                             150 << 20)));
  EXPECT_EQ(page().totals()["extensions"]["memoryBytes"].integer(), 128 << 20);
  EXPECT_EQ(page().totals()["tasks"].integer(), 1);
  EXPECT_EQ(page().agents({})["items"].items().at(0)["memoryBytes"]["used"].integer(), 260 << 20);
  for (const bool logged_in : {false, true}) {
    Metrics metrics;
    page().add_to(metrics, logged_in);
    EXPECT_TRUE(contains(metrics.text(), R"(role_memory_bytes{role="*",state="held"} 205520896)"));
    EXPECT_EQ(metrics.text().find(R"(namespace="default")") != std::string::npos, logged_in);
  }
}

TEST_F(Extensions, InALargeClusterShareOneRevive) {
  for (int i = 0; i < 500; ++i) {
    harness_.agents.push_back(agent(fmt::format("other-{}", i)));
    harness_.agents.back().connected = false;
  }
  harness_.poll_master();
  for (int i = 0; i < 30; ++i) {
    report({growth("web", 64, std::to_string(i).c_str())});
    harness_.pass(100ms);
  }
  EXPECT_THAT(harness_.take<mesos::call::Revive>(), SizeIs(3));
}

}  // namespace
}  // namespace minion::scheduler
