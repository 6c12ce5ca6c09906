#include "common/base/files.h"
#include "executor/mesos/mesos_executor.h"
#include "executor/mesos/run_file.h"
#include "executor/mesos/task_store.h"
#include "samples.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor {
namespace {

using contract::TaskEndReason;
using mesos::TaskState;

class NextUpdate : public testing::Test {
 protected:
  TaskState state() { return next_update(task_, facts_).value_or(TaskUpdate{task_.state}).state; }
  std::optional<TaskEndReason> ending() { return next_update(task_, facts_).value().ending; }

  TaskRecord task_ = sample::task();
  TaskFacts facts_{.now = sample::kNoon};
};

TEST_F(NextUpdate, ANewTaskWaitsForTheChecksButNotForEver) {
  facts_.now += 30s;
  EXPECT_EQ(state(), TaskState::kStaging);
  facts_.fitness.problem = "Docker is away";
  EXPECT_EQ(next_update(task_, facts_),
            (TaskUpdate{TaskState::kFailed, "Docker is away", TaskEndReason::kAgentUnfit}));
  facts_.fitness = {Fitness::Verdict::kFit};
  EXPECT_EQ(state(), TaskState::kStarting);
  facts_ = {.now = sample::kNoon + 1min};
  EXPECT_EQ(ending(), TaskEndReason::kAgentUnfit);
}

TEST_F(NextUpdate, TheMinionTaskRunsOnceTheAgentIsFitAndUntilTheExecutorIsDone) {
  task_.task.id = mesos::TaskId("minion.1");
  task_.placement = contract::decode_placement(contract::encode_placement({.node_name = "a"}));
  EXPECT_EQ(state(), TaskState::kStaging);
  facts_.fitness = {Fitness::Verdict::kFit};
  EXPECT_EQ(state(), TaskState::kRunning);
  task_.state = TaskState::kRunning;
  facts_ = {.shutting_down = true, .now = sample::kNoon + 24h};
  EXPECT_EQ(state(), TaskState::kRunning);
  facts_.ready_to_exit = true;
  EXPECT_EQ(state(), TaskState::kKilled);
  facts_ = {};
  task_.killed = true;
  EXPECT_EQ(state(), TaskState::kKilled);
}

TEST_F(NextUpdate, ATaskEndsOnlyWhenItsPodHasSettled) {
  task_.state = TaskState::kRunning;
  task_.killed = true;
  facts_.pod = {.phase = kube::Phase::kSucceeded};
  EXPECT_EQ(state(), TaskState::kRunning);
  facts_.pod->settled = true;
  EXPECT_EQ(state(), TaskState::kFinished);
  facts_.pod->phase = kube::Phase::kFailed;
  EXPECT_EQ(state(), TaskState::kFailed);
  facts_.pod->stopped = true;
  EXPECT_EQ(state(), TaskState::kKilled);
  EXPECT_EQ(ending(), TaskEndReason::kPodEnded);
}

TEST_F(NextUpdate, OnlyATaskThatNeverHadItsPodEndsWithoutIt) {
  task_.state = TaskState::kStarting;
  facts_.now += 5min;
  EXPECT_EQ(ending(), TaskEndReason::kAgentUnfit);
  facts_.fitness = {Fitness::Verdict::kFit};
  EXPECT_EQ(ending(), TaskEndReason::kNoPod);
  task_.has_had_pod = true;
  task_.killed = true;
  EXPECT_EQ(state(), TaskState::kStarting);
}

TEST(StoredTasks, ANewExecutorFindsAllThatTheLastOneKnew) {
  const test::TempDir root;
  const mesos::TaskId id(std::string(255, 'x'));
  TaskStore first = TaskStore::open(root.path(), Random(1)).value();
  first.launch(sample::task(id.str()).task, sample::kNoon);
  first.add_update(id, {TaskState::kStarting});
  first.note_pod(id, {});
  first.kill(id, 3s, sample::kNoon);
  first.add_update(id, {TaskState::kKilled, "why", TaskEndReason::kPodEnded});

  TaskStore second = TaskStore::open(root.path(), Random(1)).value();
  const TaskRecord record = second.records().at(id);
  EXPECT_EQ(encode_task_record(record), encode_task_record(first.records().at(id)));
  EXPECT_EQ(record.placement, sample::task().placement);

  second.acknowledge(id, "another update");
  EXPECT_EQ(second.records().size(), 1);
  second.acknowledge(id, record.unacknowledged.back().uuid);
  EXPECT_TRUE(TaskStore::open(root.path(), Random(1)).value().records().empty());
}

TEST(StoredTasks, ReadsVersionOneAndSkipsWhatIsBroken) {
  const test::TempDir root;
  root.write("tasks/628b49d96dcde97a430dd4f597705899.json", R"({"version": 1, "id": "t1",
      "name": "web", "agent": "a1",
      "data": "eyJ2ZXJzaW9uIjoxLCJwb2QiOnsidWlkIjoidTEifSwibm9kZSI6eyJuYW1lIjoibjEifX0=",
      "received": "2026-01-01T12:00:00.000Z", "state": "TASK_RUNNING", "hasHadPod": true,
      "killed": true, "killGraceNanos": 5, "agentHasUpdate": true, "unacknowledged": [
      {"task_id": {"value": "t1"}, "state": "TASK_RUNNING", "uuid": "eA=="}]})");
  root.write("tasks/b.json", "");
  const TaskStore task_store = TaskStore::open(root.path(), Random(1)).value();
  ASSERT_EQ(task_store.records().size(), 1);
  const TaskRecord& record = task_store.records().at(mesos::TaskId("t1"));
  EXPECT_TRUE(record.has_had_pod && record.killed && record.agent_has_update);
  EXPECT_EQ(record.received, sample::kNoon);
  EXPECT_EQ(record.state, TaskState::kRunning);
  EXPECT_EQ(record.kill_grace, 5ns);
  EXPECT_EQ(record.unacknowledged.at(0).uuid, "x");
  EXPECT_TRUE(test::failed_with(decode_task_record(R"({"version": 2})"), "version 2"));
}

class DamagedTaskRecord : public testing::Test {
 protected:
  DamagedTaskRecord() {
    TaskStore first = reopen();
    first.launch(sample::task(id_.str()).task, sample::kNoon);
    first.add_update(id_, {TaskState::kStarting});
    first.note_pod(id_, {});
    pod_.spec.node_name = "n1";
    pod_.meta.annotations = {{"k8s.mesosphere.io/taskId", id_.str()},
                             {"k8s.mesosphere.io/port_TCP_80", "31000"}};
  }

  TaskStore reopen() const { return TaskStore::open(root_.path(), Random(1)).value(); }

  std::string record_path() const {
    return root_.path("tasks/" + list_directory(root_.path("tasks")).value().at(0));
  }
  void store(const std::string& text) const {
    ASSERT_TRUE(test::succeeded(replace_file(record_path(), text)));
  }

  test::TempDir root_;
  const mesos::TaskId id_{"pod.u1.1"};
  kube::Pod pod_ =
      sample::pod(R"("containers": [{"name": "a", "ports": [{"containerPort": 80}]}])");
};

TEST_F(DamagedTaskRecord, ARecordCutOffAnywhereIsMadeAnewFromItsPod) {
  const std::string whole = read_file(record_path()).value();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    store(whole.substr(0, size));
    TaskStore task_store = reopen();
    ASSERT_EQ(task_store.damage().size(), 1);
    EXPECT_FALSE(task_store.is_surely_empty());
    EXPECT_FALSE(task_store.repair(sample::pod(), {}, sample::kNoon));
    ASSERT_TRUE(task_store.repair(pod_, {}, sample::kNoon));
    EXPECT_EQ(reopen().records().at(id_).placement->ports, sample::task().placement->ports);
  }
}

TEST_F(DamagedTaskRecord, ValidJsonThatMakesNoSenseIsDamageToo) {
  const Json whole = read_file(record_path()).and_then(Json::parse).value();
  for (const char* member : {"version", "id", "data", "state"}) {
    store(Json(whole).set(member, "x").dump());
    EXPECT_EQ(reopen().damage().size(), 1) << member;
  }
}

TEST_F(DamagedTaskRecord, AKillWaitsForThePodThatMayStillRun) {
  store("");
  TaskStore task_store = reopen();
  task_store.kill(id_, std::nullopt, sample::kNoon);
  EXPECT_EQ(next_update(task_store.records().at(id_), {}), std::nullopt);
  EXPECT_EQ(task_store.records().at(id_).placement->pod_uid, pod_.meta.uid);
}

TEST(RunFile, IfItIsDamagedOnlyAnotherSandboxsTasksAreRemoved) {
  const test::TempDir root;
  const test::TempDir first;
  const test::TempDir second;
  ASSERT_TRUE(test::succeeded(claim_root_dir(root.path(), first.path())));
  root.write("tasks/a.json", "kept");
  for (const test::TempDir* sandbox : {&first, &second}) {
    root.write("run.json", R"({"version": 1, "sand)");
    ASSERT_TRUE(test::succeeded(claim_root_dir(root.path(), sandbox->path())));
    EXPECT_EQ(path_exists(root.path() + "/tasks/a.json"), sandbox == &first);
  }
}

TEST(Shutdown, FitsIntoAnyGracePeriod) {
  EXPECT_EQ(plan_shutdown(45s).kill_after, 30s);
  for (const Duration grace : {1s, 3s, 5s, 35s, 600s}) {
    const ShutdownPlan plan = plan_shutdown(grace);
    EXPECT_TRUE(0s < plan.kill_after && plan.kill_after < plan.exit_after &&
                plan.exit_after < grace);
  }
}

}  // namespace
}  // namespace minion::executor
