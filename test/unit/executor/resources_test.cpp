// The whole executor, with a scheduler that grants or refuses extension tasks.
#include "common/base/files.h"
#include "common/contract/extension.h"
#include "common/contract/task.h"
#include "executor/resources/usage_history.h"
#include "fake_node.h"

namespace minion::executor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class PodResources : public OnFakeMachine {
 protected:
  PodResources() { restart_executor(); }

  void restart_executor() {
    executor_.reset();
    loop_.emplace(timeline_, ++starts_);
    executor_ = machine_.start_executor(*loop_, [](int /*code*/) {});
    pass(100ms);
  }

  // Of a container that is Guaranteed.
  static std::string sized(int millicpu, int memory, const std::string& more = "") {
    return fmt::format(
        R"("containers": [{{"name": "a", "image": "i:1", {}
                            "resources": {{"limits": {{"cpu": "{}m", "memory": "{}Mi"}}}}}}])",
        more, millicpu, memory);
  }

  void launch(const std::string& spec, const contract::Defaults& defaults = {}) {
    const contract::Placement placement{
        .pod_uid = uid_of("a"), .node_name = "n1", .node_ip = "10.0.0.1", .defaults = defaults};
    const contract::CpuAndMemory size =
        task_size(kube::decode_pod_spec(Json::parse("{" + spec + "}").value()), defaults);
    agent_.tell(mesos::to_executor::Launch{{.id = task_of("a"),
                                            .data = encode_placement(placement),
                                            .resources = {size.cpu, size.memory}}});
    pass(1s);
  }

  void run(const std::string& spec = kOneContainer, const contract::Defaults& defaults = {}) {
    launch(spec, defaults);
    bind_pod("a", spec);
    pass(1s);
  }

  void change_spec(const std::string& spec) {
    Json pod = api_.find("pods", "a");
    api_.put("pods", pod.set("spec", Json::parse(R"({"nodeName": "n1", )" + spec + "}").value()));
  }

  void resize(const std::string& spec) {
    change_spec(spec);
    pass(1s);
  }

  void use(int memory) { engine_.usage[uid_of("a")] = {mebibytes(memory), mebibytes(memory)}; }

  contract::UsageReport report() const {
    return contract::decode_usage_report(agent_.messages.back()).value();
  }

  void grant_requests() {
    for (const contract::ExtensionRequest& request : report().requests) {
      const mesos::TaskId id = task_id_of(request.extension);
      if (!granted_.insert(id).second) continue;
      const contract::CpuAndMemory size = request.extension.size;
      agent_.tell(mesos::to_executor::Launch{{.id = id, .resources = {size.cpu, size.memory}}});
    }
  }

  // Lets time pass, with each request granted within a second.
  void pass_with_scheduler(Duration time) {
    for (; time > 0s; time -= 1s) {
      grant_requests();
      pass(1s);
    }
  }

  // What the extension tasks hold that have not ended.
  contract::CpuAndMemory extra() const {
    std::set<mesos::TaskId> live = granted_;
    for (const mesos::TaskStatus& update : agent_.updates) {
      if (update.state != mesos::TaskState::kRunning) live.erase(update.task);
    }
    contract::CpuAndMemory total;
    for (const mesos::TaskId& id : live) total = total + contract::extension_of_task(id)->size;
    return total;
  }

  ContainerLimits limits(const std::string& name = "a") const {
    return engine_.containers().at(running_id(name)).limits;
  }
  // Its reason, or "absent".
  std::string condition(std::string_view type) const {
    const kube::PodStatus status = stored_status("a");
    const kube::Condition* found = status.find_condition(type);
    return found != nullptr && found->holds ? found->reason : "absent";
  }
  kube::ContainerStatus container() const { return stored_status("a").containers.at(0); }

  std::uint64_t starts_ = 0;
  std::set<mesos::TaskId> granted_;
  std::optional<fakes::SimulatedLoop> loop_;
  std::unique_ptr<Daemon> executor_;
};

TEST_F(PodResources, ADefaultLimitIsNamedInAnEvent) {
  run(kOneContainer, {.limits = {.memory = mebibytes(200)}});
  EXPECT_EQ(limits(), (ContainerLimits{Millicpu(), std::nullopt, mebibytes(200)}));
  EXPECT_EQ(limits("POD").cpu_request, Millicpu(250));
  EXPECT_EQ(limits("POD").memory, mebibytes(204));
  EXPECT_EQ(count_events("DefaultLimit"), 1);
}

TEST_F(PodResources, TheCountRisesWithinThirtySecondsAndFallsAfterFiveMinutes) {
  run();
  use(200);
  pass_with_scheduler(25s);
  EXPECT_EQ(extra().memory, mebibytes(256 - 68));
  pass_with_scheduler(10s);
  EXPECT_EQ(report().owners.back(), (contract::OwnerUsage{uid_of("a"),
                                                          {Millicpu(250), mebibytes(68)},
                                                          mebibytes(200),
                                                          {Millicpu(250), mebibytes(256)}}));
  use(20);
  pass_with_scheduler(4min);
  EXPECT_EQ(extra().memory, mebibytes(256 - 68));
  pass_with_scheduler(80s);
  EXPECT_EQ(extra().memory, Bytes());
  EXPECT_EQ(container().restart_count, 0);
}

TEST_F(PodResources, UseThatSwingsGetsOneTaskWhichOutlastsTheExecutorAndEndsWithThePod) {
  run();
  for (int swing = 0; swing < 4; ++swing) {
    use(200);
    pass_with_scheduler(30s);
    use(20);
    if (swing == 2) restart_executor();
    pass_with_scheduler(3min);
    EXPECT_EQ(extra().memory, mebibytes(256 - 68));
  }
  EXPECT_EQ(granted_.size(), 1);
  engine_.exit(running_id("a"), 0);
  agent_.tell(mesos::to_executor::Kill{task_of("a")});
  pass(5s);
  EXPECT_EQ(extra().memory, Bytes());
}

TEST_F(PodResources, ARequestIsRepeatedWhileTheSchedulerIsAway) {
  run();
  use(200);
  pass(30s);
  const contract::UsageReport first = report();
  ASSERT_EQ(first.requests.size(), 1);
  EXPECT_TRUE(first.requests[0].divisible);
  agent_.messages.clear();
  pass(contract::kRequestInterval);
  ASSERT_EQ(agent_.messages.size(), 1);
  EXPECT_EQ(report(), first);
  EXPECT_THAT(running(), ElementsAre("a/a"));
}

TEST_F(PodResources, MemoryInUseStaysCountedWhileTheSchedulerIsAway) {
  run();
  use(800);
  pass_with_scheduler(30s);
  use(200);
  pass(1h);
  EXPECT_EQ(extra().memory, mebibytes(1008 - 68));
  pass_with_scheduler(3s);
  EXPECT_EQ(extra().memory, mebibytes(256 - 68));
}

TEST_F(PodResources, WhatIsInUseIsTakenAgainAfterTheSchedulerHasKilledATaskThatWasTooLarge) {
  run();
  use(800);
  pass_with_scheduler(30s);
  use(200);
  pass(6min);
  agent_.tell(mesos::to_executor::Kill{task_id_of(report().requests.at(0).expendable.at(0))});
  pass(100ms);
  EXPECT_EQ(extra().memory, Bytes());
  EXPECT_TRUE(report().requests.at(0).divisible);
  pass_with_scheduler(1s);
  EXPECT_EQ(extra().memory, mebibytes(256 - 68));
}

TEST_F(PodResources, TheKernelsCachesOnCgroupV1AreNotHeldForTheMinion) {
  run();
  engine_.minion_usage.unsorted = mebibytes(900);
  pass_with_scheduler(2min);
  EXPECT_EQ(extra().memory, Bytes());
  engine_.usage[uid_of("a")].unsorted = mebibytes(200);
  pass_with_scheduler(30s);
  EXPECT_EQ(extra().memory, mebibytes(256 - 68));
}

TEST_F(PodResources, WhatNoPodUsesIsCountedForTheMinion) {
  run();
  use(60);
  engine_.minion_usage.resident = mebibytes(100);
  pass_with_scheduler(25s);
  ASSERT_EQ(granted_.size(), 1);
  EXPECT_EQ(contract::extension_of_task(*granted_.begin())->owner, kube::Uid());
  EXPECT_EQ(extra().memory, mebibytes(128 - 64));
}

TEST_F(PodResources, AResizeWaitsForMesosAndThenGoesUpAndDownInOrder) {
  run(sized(500, 100));
  resize(sized(1000, 200));
  restart_executor();
  pass(10s);
  EXPECT_EQ(condition(kube::kResizePending), "Deferred");
  EXPECT_EQ(container().allocated.cpu, Millicpu(500));
  EXPECT_THAT(engine_.resized, ElementsAre());

  pass_with_scheduler(3s);
  EXPECT_EQ(extra(), (contract::CpuAndMemory{Millicpu(500), mebibytes(100)}));
  EXPECT_THAT(engine_.resized, ElementsAre("POD", "a"));
  EXPECT_EQ(limits(), (ContainerLimits{Millicpu(1000), Millicpu(1000), mebibytes(200)}));
  EXPECT_EQ(container().resources->limits.memory, mebibytes(200));
  EXPECT_EQ(condition(kube::kResizePending), "absent");

  engine_.resized.clear();
  resize(sized(500, 50));
  EXPECT_THAT(engine_.resized, ElementsAre("POD", "a", "POD"));
  EXPECT_EQ(limits("POD").memory, mebibytes(54));
  EXPECT_EQ(count_events("ResizeCompleted"), 2);
  EXPECT_EQ(container().restart_count, 0);
  pass_with_scheduler(UsageHistory::kWindow);
  EXPECT_EQ(extra(), contract::CpuAndMemory());
}

TEST_F(PodResources, AResizeBeyondTheAgentIsInfeasibleAndAsksForNothing) {
  run(sized(500, 100));
  resize(sized(4000, 100));
  pass_with_scheduler(10s);
  EXPECT_EQ(condition(kube::kResizePending), "Infeasible");
  EXPECT_THAT(granted_, ElementsAre());
  engine_.exit(running_id("a"), 1);
  pass(1s);
  EXPECT_EQ(limits().cpu, Millicpu(500));
}

TEST_F(PodResources, APodWhoseResizeIsPendingComesBackWithItsOldSizeAfterItsMinionDies) {
  run(sized(500, 100));
  resize(sized(4000, 100));
  for (int crash = 0; crash < 2; ++crash) {
    engine_.exit(running_id("a"), 1);
    pass(1s);
  }
  ASSERT_EQ(container().state.reason, "CrashLoopBackOff");
  executor_.reset();
  engine_.clear();
  ASSERT_TRUE(remove_tree(machine_.instance().journal_dir() + "/" + uid_of("a").str()));
  restart_executor();
  pass(15s);
  EXPECT_EQ(limits().cpu, Millicpu(500));
  EXPECT_EQ(condition(kube::kResizePending), "Infeasible");
}

TEST_F(PodResources, ALimitBelowTheUseWaitsAndMesosKeepsCountingTheOldOne) {
  run(sized(500, 100));
  resize(sized(1000, 200));
  pass_with_scheduler(3s);
  use(90);
  resize(sized(500, 50));
  restart_executor();
  pass_with_scheduler(20s);
  EXPECT_EQ(condition(kube::kResizeInProgress), "Error");
  EXPECT_EQ(container().allocated.memory, mebibytes(50));
  EXPECT_EQ(container().resources->limits.memory, mebibytes(200));
  EXPECT_EQ(extra().cpu, Millicpu(500));
  use(10);
  pass_with_scheduler(10s);
  EXPECT_EQ(condition(kube::kResizeInProgress), "absent");
  EXPECT_EQ(limits().memory, mebibytes(50));
  EXPECT_EQ(extra().cpu, Millicpu());
}

TEST_F(PodResources, MesosKeepsCountingAResizeThatIsUndoneWhileTheRuntimeAppliesIt) {
  run(sized(500, 100));
  for (Duration delay = 0ms; delay < 30ms; delay += 2ms) {
    resize(sized(1000, 100));
    grant_requests();
    pass(delay);
    change_spec(sized(500, 100));
    for (int step = 0; step < 100; ++step) {
      pass(1ms);
      ASSERT_LE(limits("POD").cpu_request, Millicpu(500) + extra().cpu);
    }
    pass(15s);
    ASSERT_EQ(extra().cpu, Millicpu());
  }
}

TEST_F(PodResources, MesosKeepsCountingTheOldSizeOfAPodThatIsEnding) {
  const std::string once = R"("restartPolicy": "Never", )";
  run(once + sized(500, 100));
  resize(once + sized(1000, 100));
  pass_with_scheduler(3s);
  engine_.containers_ignore_signals = true;
  engine_.exit(running_id("POD"), 1);
  resize(once + sized(500, 100));
  pass_with_scheduler(15s);
  EXPECT_EQ(limits().cpu, Millicpu(1000));
  EXPECT_EQ(extra().cpu, Millicpu(500));
  pass_with_scheduler(1min);
  EXPECT_EQ(extra().cpu, Millicpu());
}

TEST_F(PodResources, MesosKeepsCountingTheOldSizeUntilTheSandboxOfAFinishedPodIsGone) {
  const std::string once = R"("restartPolicy": "Never", )";
  run(once + sized(500, 100));
  resize(once + sized(1000, 100));
  pass_with_scheduler(3s);
  const ContainerId sandbox = running_id("POD");
  engine_.time_to_remove = 20s;
  engine_.exit(running_id("a"), 0);
  resize(once + sized(500, 100));
  pass(15s);
  EXPECT_TRUE(engine_.containers().contains(sandbox));
  EXPECT_EQ(extra().cpu, Millicpu(500));
  pass(30s);
  EXPECT_EQ(extra().cpu, Millicpu());
}

TEST_F(PodResources, AResizeAsksOnlyForItsOwnSizeAfterTheOldSizesTaskIsLost) {
  run(sized(500, 100));
  resize(sized(1500, 100));
  pass_with_scheduler(3s);
  agent_.tell(mesos::to_executor::Kill{*granted_.begin()});
  resize(sized(1000, 200));
  EXPECT_EQ(report().requests.at(0).extension.size,
            (contract::CpuAndMemory{Millicpu(500), mebibytes(100)}));
}

TEST_F(PodResources, ResizePolicyRestartsOnlyForItsResourceAndWithoutABackOff) {
  const std::string policy =
      R"("resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}],)";
  run(sized(500, 100, policy));
  resize(sized(400, 100, policy));
  EXPECT_EQ(container().restart_count, 0);
  for (const int memory : {90, 80, 70}) resize(sized(400, memory, policy));
  EXPECT_EQ(container().restart_count, 3);
  EXPECT_EQ(limits().memory, mebibytes(70));
  EXPECT_EQ(limits("POD").memory, mebibytes(74));
}

TEST_F(PodResources, ResizePolicyHoldsWhicheverMomentOfTheStartAResizeComesIn) {
  const std::string policy =
      R"("resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}],)";
  run(sized(500, 200, policy));
  int memory = 200;
  for (Duration delay = 0ms; delay < 100ms; delay += 5ms) {
    change_spec(sized(500, --memory, policy));
    pass(delay);
    resize(sized(500, --memory, policy));
    EXPECT_EQ(engine_.latest_config.at("a").limits.memory, mebibytes(memory));
  }
}

TEST_F(PodResources, APodThatOutgrewItsTaskBeforeItStartedWaitsForRoom) {
  launch(sized(500, 100));
  bind_pod("a", sized(1000, 100));
  pass(10s);
  EXPECT_THAT(running(), ElementsAre());
  EXPECT_THAT(stored_status("a").find_condition(kube::kResizePending)->message, HasSubstr("cpu"));
  pass_with_scheduler(3s);
  EXPECT_EQ(limits().cpu, Millicpu(1000));
}

}  // namespace
}  // namespace minion::executor
