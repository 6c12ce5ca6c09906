#include "executor/instance/pod_directories.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/contract/task.h"
#include "fake_node.h"
#include "support/results.h"

namespace minion::executor {
namespace {

using testing::ElementsAre;

std::string sandbox_path(std::string_view work_dir, std::string_view agent,
                         std::string_view framework, std::string_view run) {
  return fmt::format("{}/slaves/{}/frameworks/{}/executors/e-{}/runs/{}", work_dir, agent,
                     framework, run, run);
}

TEST(InheritedDir, IsThatOfOneFrameworkOnOneAgentsWorkDirectory) {
  const auto of = [](const char* work_dir, const char* agent, const char* framework) {
    return inherited_dir_of("/host", sandbox_path(work_dir, agent, framework, agent));
  };
  // Minions of later versions must find it too.
  EXPECT_EQ(of("/var/lib/mesos", "S0", "F1"), "/host/pods/F1.7db5269053cc");
  EXPECT_EQ(of("/var/lib/mesos/", "S1", "F1"), of("/var/lib/mesos", "S0", "F1"));
  EXPECT_NE(of("/var/lib/mesos", "S0", "F2"), of("/var/lib/mesos", "S0", "F1"));
  EXPECT_NE(of("/var/lib/other", "S0", "F1"), of("/var/lib/mesos", "S0", "F1"));
}

TEST(PodsInSandboxes, AreTheLatestOfThisFrameworkThatHaveNotBeenMoved) {
  const test::TempDir host;
  const auto pod = [](char letter) { return std::string(32, letter); };
  const auto leave = [&](const std::string& sandbox, char letter, time_t started) {
    host.write(fmt::format("{}/pods/{}/volumes/v/data", sandbox, pod(letter)), "");
    const std::array<timespec, 2> times{{{started, 0}, {started, 0}}};
    utimensat(AT_FDCWD, host.write(sandbox + "/executor.lock", "").c_str(), times.data(), 0);
  };
  leave(sandbox_path("work", "S0", "F1", "first"), 'a', 1);
  leave(sandbox_path("work", "S0", "F1", "last"), 'a', 3);
  leave(sandbox_path("work", "S1", "F1", "middle"), 'a', 2);
  leave(sandbox_path("work", "S0", "F2", "stranger"), 'b', 1);
  leave(sandbox_path("other", "S0", "F1", "neighbour"), 'c', 1);
  leave(sandbox_path("work", "S0", "F1", "moved"), 'd', 1);
  host.write("inherited/" + pod('d') + "/hosts", "");

  const auto found =
      find_pods_in_sandboxes({.root_dir = host.path(sandbox_path("work", "S2", "F1", "self")),
                              .inherited_dir = host.path("inherited")});
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found.at(pod('a')).id, "last");
}

class AcrossMinions : public OnFakeMachine {
 protected:
  AcrossMinions() { start_minion(); }

  void start_minion() {
    loop_.emplace(timeline_, ++minions_);
    executor_ = machine_.start_executor(*loop_, [this](int code) { exit_code_ = code; });
    pass(1s);
  }

  // Leaves what a sweep leaves.
  void lose_minion() {
    executor_.reset();
    engine_.clear();
    for (const std::string& directory :
         {machine_.instance().root_dir, machine_.instance().memory_dir()}) {
      ASSERT_TRUE(remove_tree(directory) && make_directories(directory));
    }
  }

  void launch(const std::string& pod) {
    const contract::Placement placement{
        .pod_uid = uid_of(pod), .node_name = "n1", .node_ip = "10.0.0.1"};
    agent_.tell(mesos::to_executor::Launch{
        {task_of(pod), pod, mesos::AgentId("agent"), encode_placement(placement)}});
    pass(2s);
  }

  // It makes a new minion name its node, as that minion's first task does.
  void start_minion_for_another_pod() {
    start_minion();
    launch("f");
  }

  void run_pod(const std::string& pod, const std::string& policy = "Always") {
    launch(pod);
    bind_pod(pod, R"("restartPolicy": ")" + policy + R"(",
        "volumes": [{"name": "v", "emptyDir": {}}], "containers": [
        {"name": "a", "image": "i:1", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}])");
    pass(1s);
    ASSERT_TRUE(test::succeeded(replace_file(data_of(pod), "data")));
  }

  std::string dir_of(const std::string& pod) const {
    return machine_.instance().disk_dir() + "/" + uid_of(pod).str();
  }
  std::string data_of(const std::string& pod) const { return dir_of(pod) + "/volumes/v/data"; }

  std::string move_to_sandbox(const std::string& pod) const {
    std::string path = directory_.path("sandbox/pods/" + uid_of(pod).str());
    EXPECT_TRUE(make_directories(parent_path(path)));
    EXPECT_EQ(rename(dir_of(pod).c_str(), path.c_str()), 0);
    return path;
  }

  std::uint64_t minions_ = 0;
  std::optional<int> exit_code_;
  std::optional<fakes::SimulatedLoop> loop_;
  std::unique_ptr<Daemon> executor_;
};

TEST_F(AcrossMinions, APodKeepsItsDataWhileItWaitsAndADeletedOneLosesIt) {
  run_pod("a");
  run_pod("b");
  lose_minion();
  api_.remove("pods", "b");
  start_minion_for_another_pod();
  pass(1min);
  EXPECT_EQ(read_file(data_of("a")), "data");
  EXPECT_FALSE(path_exists(dir_of("b")));

  launch("a");
  pass(15s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_EQ(read_file(data_of("a")), "data");
  EXPECT_EQ(stored_status("a").containers.at(0).restart_count, 1);
}

TEST_F(AcrossMinions, APodThatIsDeletedWhileItWaitsLosesItsData) {
  run_pod("a");
  lose_minion();
  start_minion_for_another_pod();
  api_.delete_pod("a", 30s);
  pass(1s);
  EXPECT_FALSE(path_exists(dir_of("a")));
}

TEST_F(AcrossMinions, AShutdownThatTheApiServerMissesKeepsTheDataButNoSecret) {
  run_pod("a");
  api_.reachable = false;
  executor_->stop();
  pass(1min);
  EXPECT_TRUE(exit_code_);
  EXPECT_TRUE(engine_.containers().empty());
  EXPECT_EQ(read_file(data_of("a")), "data");
  EXPECT_THAT(list_pod_directories(machine_.instance().memory_dir()), ElementsAre());
}

TEST_F(AcrossMinions, AShutdownLeavesOnlyLogsWhichGoWithTheirPods) {
  std::map<std::string, std::string> logs;
  run_pod("a", "Never");
  logs["a"] = write_log("a");
  engine_.exit(running_id("a"), 0);
  run_pod("b");
  logs["b"] = write_log("b");
  executor_->stop();
  pass(10s);
  EXPECT_EQ(exit_code_, 0);
  lose_minion();
  start_minion_for_another_pod();
  for (const char* pod : {"a", "b"}) {
    EXPECT_THAT(list_directory(dir_of(pod)).value(), ElementsAre("logs"));
    EXPECT_TRUE(path_exists(logs[pod]));
    api_.remove("pods", pod);
    pass(1s);
    EXPECT_FALSE(path_exists(logs[pod]));
    EXPECT_FALSE(path_exists(dir_of(pod)));
  }
}

TEST_F(AcrossMinions, DataInASandboxIsMovedUnlessItsPodIsGone) {
  run_pod("a");
  run_pod("b");
  lose_minion();
  const std::array old{move_to_sandbox("a"), move_to_sandbox("b")};
  directory_.write("host/pods/.incoming/half/copied", "");
  api_.remove("pods", "b");
  api_.reachable = false;
  start_minion_for_another_pod();
  EXPECT_TRUE(path_exists(old[0]) && path_exists(old[1]));

  api_.reachable = true;
  pass(20s);
  launch("a");
  pass(15s);
  EXPECT_THAT(running(), ElementsAre("a/a"));
  EXPECT_EQ(read_file(data_of("a")), "data");
  EXPECT_FALSE(path_exists(old[0]) || path_exists(old[1]));
  EXPECT_THAT(list_directory(machine_.instance().disk_dir()).value(),
              ElementsAre(uid_of("a").str()));
}

TEST_F(AcrossMinions, DataThatIsInPlaceIsNeverReplaced) {
  run_pod("a");
  lose_minion();
  directory_.write(fmt::format("sandbox/pods/{}/volumes/v/data", uid_of("a")), "half removed");
  start_minion();
  launch("a");
  EXPECT_EQ(read_file(data_of("a")), "data");
}

}  // namespace
}  // namespace minion::executor
