#include "executor/resources/port_keeper.h"

#include "fake_node.h"

namespace minion::executor {
namespace {

using contract::Ports;

PortFacts agent_holding(const Ports& ports) {
  PortFacts facts{.of_agent = contract::PortRanges::parse("31000-32000").value()};
  for (const int port : ports) facts.extensions.push_back({.token = "t", .port = port});
  return facts;
}

Ports surplus_ports(const PortFacts& facts) {
  Ports ports;
  for (const contract::Extension& each : plan_ports(facts).surplus) ports.insert(each.port);
  return ports;
}

TEST(PortPlan, AsksOnlyForMesossPortsThatNoTaskOfOursHolds) {
  PortFacts facts = agent_holding({31001});
  facts.of_executor.add(31002);
  facts.of_pod_tasks = {31003};
  facts.of_revision = {80, 31002, 31010};
  facts.of_pods = {9100, 31003, 31011};
  facts.proxy.wanted = {30000, 31001, 31002, 31003, 31012};
  const PortPlan plan = plan_ports(facts);
  EXPECT_EQ(plan.missing, (Ports{31010, 31011, 31012}));
  EXPECT_EQ(plan.granted, Ports{31001});
  EXPECT_TRUE(plan.surplus.empty());
}

TEST(PortPlan, APortThatAPodUsesIsNotTheProxys) {
  PortFacts facts = agent_holding({31001, 31002});
  facts.of_pods = {31001};
  facts.of_revision = {31002};
  facts.proxy.wanted = {31001, 31002};
  EXPECT_EQ(plan_ports(facts).granted, Ports());
  EXPECT_EQ(surplus_ports(facts), Ports());
}

TEST(PortPlan, GivesBackOnlyWhatTheProxyHasStoppedServing) {
  PortFacts facts = agent_holding({31001, 31002, 31003});
  facts.proxy = {.wanted = {31001}, .served = {31002, 31004}};
  EXPECT_EQ(surplus_ports(facts), Ports{31003});
  EXPECT_EQ(plan_ports(facts).missing, Ports());
  facts.all_pods_known = false;
  EXPECT_EQ(surplus_ports(facts), Ports());
  facts.leaving = true;
  EXPECT_EQ(surplus_ports(facts), (Ports{31001, 31003}));
  EXPECT_EQ(plan_ports(facts).granted, Ports());
}

TEST(PortPlan, BoundsItsTasksAndKeepsThoseThatItHas) {
  PortFacts facts = agent_holding({31499, 31999});
  for (int port = 31000; port < 31500; ++port) {
    facts.proxy.wanted.insert(port);
    facts.of_pods.insert(port + 500);
  }
  EXPECT_EQ(plan_ports(facts).missing.size() + 2,
            contract::kMostBorrowedNodePorts + kMostPortsHeldForPods);
  EXPECT_EQ(surplus_ports(facts), Ports());
}

class KeepingPorts : public OnFakeMachine {
 protected:
  KeepingPorts() {
    agent_.subscribed.agent_resources.ports.add({31000, 32000});
    start();
    launch(mesos::TaskId("minion.1"),
           contract::encode_placement({.node_name = "n1", .node_ip = "10.0.0.1"}));
  }

  void start() {
    executor_.reset();
    loop_.emplace(timeline_, ++starts_);
    executor_ = machine_.start_executor(*loop_, [this](int code) { exit_code_ = code; });
    pass(2s);
  }

  void launch(const mesos::TaskId& task, const std::string& data = "", int port = 0) {
    mesos::Amounts resources{Millicpu(250), mebibytes(68)};
    if (port != 0) resources.ports.add(port);
    agent_.tell(mesos::to_executor::Launch{{task, "", mesos::AgentId("agent"), data, resources}});
    pass(1s);
  }

  // The task has no pod yet, so a kill ends it at once.
  void launch_for_port(const std::string& pod, const std::string& protocol, int held) {
    const contract::Placement placement{
        .pod_uid = uid_of(pod),
        .node_name = "n1",
        .ports = {{.protocol = protocol, .container_port = 53, .host_port = 31053}}};
    launch(task_of(pod), encode_placement(placement), held);
  }

  std::vector<contract::Extension> asked_for() const {
    std::vector<contract::Extension> last;
    for (const std::string& message : agent_.messages) {
      const auto report = contract::decode_usage_report(message);
      if (!report) continue;
      last.clear();
      for (const auto& request : report->requests) last.push_back(request.extension);
    }
    return last;
  }

  mesos::TaskId grant_request() {
    mesos::TaskId task = task_id_of(asked_for().at(0));
    launch(task);
    return task;
  }

  bool has_ended(const mesos::TaskId& task) const {
    return std::ranges::any_of(agent_.updates, [&](const mesos::TaskStatus& update) {
      return update.task == task && update.state == mesos::TaskState::kFinished;
    });
  }

  void claim(const contract::NodePortClaims& claims) {
    ASSERT_TRUE(contract::write_node_port_claims(root(), claims));
    pass(1100ms);
  }
  const std::string& root() const { return machine_.options.node.root_dir; }

  std::uint64_t starts_ = 0;
  std::optional<int> exit_code_;
  std::optional<fakes::SimulatedLoop> loop_;
  std::unique_ptr<Daemon> executor_;
};

TEST_F(KeepingPorts, ANodePortIsHeldFromTheClaimUntilTheProxyLetsGo) {
  claim({.wanted = {31500}});
  EXPECT_EQ(contract::read_granted_ports(root()), Ports());
  const mesos::TaskId task = grant_request();
  EXPECT_EQ(contract::read_granted_ports(root()), Ports{31500});
  start();
  ASSERT_TRUE(replace_file(root() + "/granted-ports.json", "damaged"));
  pass(2s);
  EXPECT_EQ(contract::read_granted_ports(root()), Ports{31500});
  claim({.served = {31500}});
  pass(1min);
  EXPECT_FALSE(has_ended(task));
  claim({});
  EXPECT_TRUE(has_ended(task));
}

TEST_F(KeepingPorts, AShutdownWaitsForTheProxyButNotForEver) {
  claim({.wanted = {31500}, .served = {31500}});
  const mesos::TaskId task = grant_request();
  executor_->stop();
  pass(2s);
  EXPECT_EQ(contract::read_granted_ports(root()), Ports());
  EXPECT_FALSE(has_ended(task));
  pass(3s);
  EXPECT_TRUE(has_ended(task));
  EXPECT_EQ(exit_code_, 0);
}

TEST_F(KeepingPorts, ASharedPortIsTakenOverWhenItsTaskEndsEvenByANewExecutor) {
  launch_for_port("a", "TCP", 31053);
  launch_for_port("b", "UDP", 0);
  start();
  EXPECT_TRUE(asked_for().empty());
  agent_.tell(mesos::to_executor::Kill{task_of("a")});
  pass(1s);
  EXPECT_EQ(asked_for().at(0).port, 31053);
  const mesos::TaskId task = grant_request();
  agent_.tell(mesos::to_executor::Kill{task_of("b")});
  pass(1s);
  EXPECT_TRUE(has_ended(task));
}

}  // namespace
}  // namespace minion::executor
