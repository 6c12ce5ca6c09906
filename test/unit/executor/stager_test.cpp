#include "executor/upgrade/stager.h"

#include "common/base/encoding.h"
#include "fake_node.h"

namespace minion::executor {
namespace {

class ProgramServer final : public fakes::HttpServer {
 public:
  using HttpServer::HttpServer;

  std::optional<std::string> program = "new";  // Without one, it never answers.
  int downloads = 0;

 private:
  void serve(const std::shared_ptr<fakes::HttpCall>& call) override {
    ++downloads;
    program ? call->reply(http::kOk, *program) : call->begin();
  }
};

class StagerTest : public OnFakeMachine {
 protected:
  StagerTest() {
    machine_.handover = {{{"minion-1"}}};
    agent_.subscribed.agent_resources.ports.add({31000, 32000});
    machine_.servers["http://scheduler"] = &server_;
    start();
    const contract::Placement placement{.node_name = "n1", .node_ip = "10.0.0.1"};
    launch(mesos::TaskId("minion.1"), encode_placement(placement));
  }

  void start() {
    executor_.reset();
    exit_code_.reset();
    loop_.emplace(timeline_, 1);
    executor_ = machine_.start_executor(*loop_, [this](int code) { exit_code_ = code; });
    pass(1s);
  }

  void launch(const mesos::TaskId& task, const std::string& data = "") {
    agent_.tell(mesos::to_executor::Launch{{task, "", mesos::AgentId("agent"), data}});
    pass(1s);
  }

  void run_pod() {
    launch(task_of("a"), contract::encode_placement({.pod_uid = uid_of("a"), .node_name = "n1"}));
    bind_pod("a");
    pass(1s);
  }

  void send(const Json& message) {
    agent_.tell(mesos::to_executor::Message{message.dump()});
    pass(1s);
  }

  std::string progress() const {
    std::optional<contract::RevisionReport> last;
    for (const std::string& message : agent_.messages) {
      if (auto report = contract::decode_revision_report(*Json::parse(message))) last = report;
    }
    return last.value().upgrade ? last->upgrade->str() : "";
  }

  std::vector<contract::ExtensionRequest> requests() const {
    std::vector<contract::ExtensionRequest> last;
    for (const std::string& message : agent_.messages) {
      if (const auto report = contract::decode_usage_report(message)) last = report->requests;
    }
    return last;
  }

  std::ptrdiff_t finished_tasks() const {
    return std::ranges::count(agent_.updates, mesos::TaskState::kFinished,
                              &mesos::TaskStatus::state);
  }

  contract::UpgradeOrder order_{.attempt = "1",
                                .revision = {"minion-2", sha256_hex("new")},
                                .program_url = "http://scheduler/minion",
                                .program_size = Bytes(3),
                                .timeout = 1min};
  const contract::StagingArea area_{machine_.instance().root_dir};
  ProgramServer server_{timeline_};
  std::optional<int> exit_code_;
  std::optional<fakes::SimulatedLoop> loop_;
  std::unique_ptr<Daemon> executor_;
};

TEST_F(StagerTest, ItLeavesTheProgramAndTheOrderToTheSupervisor) {
  send(encode_order(order_));
  EXPECT_EQ(exit_code_, contract::kExitStaged);
  EXPECT_EQ(read_file(area_.program).value(), "new");
  EXPECT_EQ(read_file(area_.order).value(), encode_order(order_).dump());
  start();
  EXPECT_FALSE(path_exists(area_.directory));
}

TEST_F(StagerTest, ABadDownloadIsReportedAndNotRepeated) {
  for (const auto& [program, cause] :
       {std::pair<std::optional<std::string>, const char*>("old", "its SHA-256 is"),
        {"ne", "it was cut short after 2 of 3 bytes"},
        {"newer", "it is larger than the 3 bytes expected"},
        {std::nullopt, "it is not here after 10s"}}) {
    server_.program = program;
    server_.downloads = 0;
    order_.attempt += "1";
    order_.timeout = 10s;
    for (int repeats = 0; repeats < 15; ++repeats) send(encode_order(order_));
    EXPECT_THAT(progress(), testing::StartsWith(fmt::format(
                                "failed: cannot download http://scheduler/minion: {}", cause)));
    EXPECT_EQ(server_.downloads, 1);
    EXPECT_FALSE(exit_code_ || path_exists(area_.directory));
  }
}

TEST_F(StagerTest, AProgramPastTheLimitIsNotAskedFor) {
  order_.program_size = contract::kLargestProgram + Bytes(1);
  send(encode_order(order_));
  EXPECT_THAT(progress(), testing::EndsWith("it is larger than the limit of 1Gi"));
  EXPECT_EQ(server_.downloads, 0);
}

TEST_F(StagerTest, MesosHoldsWhatTheStaticPodsNeedFromBeforeTheTrialUntilItFails) {
  order_.needs = {{Millicpu(350), mebibytes(64)}, {31000}};
  send(encode_order(order_));
  EXPECT_EQ(progress(), "waiting for Mesos: 100m more of CPU and the port 31000");
  for (const contract::ExtensionRequest& request : requests()) {
    EXPECT_FALSE(exit_code_);
    launch(task_id_of(request.extension));
  }
  ASSERT_EQ(exit_code_, contract::kExitStaged);

  machine_.handover->on_trial = order_;
  start();
  EXPECT_EQ(progress(), "on trial");
  EXPECT_EQ(finished_tasks(), 0);
  machine_.handover->on_trial.reset();
  start();
  EXPECT_EQ(finished_tasks(), 2);
}

TEST_F(StagerTest, AContainerThatIsStoppingHoldsTheUpgradeBackForAWhile) {
  run_pod();
  engine_.containers_ignore_signals = true;
  api_.delete_pod("a", 3600s);
  send(encode_order(order_));
  EXPECT_EQ(progress(), "waiting for pods: the pod ns/a runs a hook or stops a container");
  pass(55s);
  EXPECT_FALSE(exit_code_);
  pass(5s);
  EXPECT_EQ(exit_code_, contract::kExitStaged);
}

TEST_F(StagerTest, OnTrialNoPodIsStoppedForItsAbsenceFromAnotherApiServer) {
  run_pod();
  executor_.reset();
  api_.delete_pod("a", 0s);
  machine_.handover->on_trial = order_;
  start();
  pass(10s);
  EXPECT_THAT(running(), testing::ElementsAre("a/a"));
  EXPECT_EQ(executor_->report().objection,
            "the new minion would stop the pod ns/a, which its API server does not list");
  machine_.handover->api_server = fakes::ApiServer::kUrl;
  start();
  pass(10s);
  EXPECT_TRUE(running().empty());
  EXPECT_EQ(executor_->report().objection, "");
}

TEST_F(StagerTest, AnAttemptThatIsNoLongerWantedIsDropped) {
  order_.needs.ports = {31000};
  send(encode_order(order_));
  send(contract::encode_query({"another"}));
  EXPECT_EQ(requests().size(), 1);
  send(contract::encode_query({"1"}));
  EXPECT_EQ(progress(), "");
  EXPECT_TRUE(requests().empty());
  EXPECT_FALSE(path_exists(area_.directory));
}

TEST_F(StagerTest, ATrialThatIsCalledOffEnds) {
  machine_.handover->on_trial = order_;
  start();
  send(contract::encode_query({}));
  EXPECT_EQ(executor_->report().objection, "");
  send(contract::encode_query({"1"}));
  EXPECT_EQ(executor_->report().objection, "the scheduler has called the upgrade off");
}

TEST_F(StagerTest, WhatARemovedStaticPodNeededSoonGoesBack) {
  const contract::Extension held{.token = "t", .size = {Millicpu(250), mebibytes(4096)}};
  order_.needs.size = {Millicpu(500), mebibytes(4160)};
  machine_.handover->accepted = order_;
  start();
  launch(task_id_of(held));
  machine_.handover->accepted->needs = {};
  start();
  EXPECT_TRUE(held.size.covers(requests().at(0).extension.size));
  pass(40s);
  EXPECT_EQ(finished_tasks(), 1);
  EXPECT_TRUE(requests().empty());
}

TEST_F(StagerTest, NoOrderIsTakenOnTrialOrForTheRunningRevision) {
  machine_.handover->running.revision.id = "minion-2";
  start();
  send(encode_order(order_));
  machine_.handover->on_trial = order_;
  order_.attempt = order_.revision.id = "another";
  start();
  send(encode_order(order_));
  EXPECT_EQ(server_.downloads, 0);
}

}  // namespace
}  // namespace minion::executor
