#include "scheduler/shell/node_writer.h"

#include "common/base/strings.h"
#include "common/http/server.h"
#include "harness.h"
#include "scheduler/shell/lease_renewer.h"

namespace minion::scheduler {
namespace {

// A hundred idle agents, and an API server that notes each request and changes nothing.
class NodeAndLeaseWrites : public testing::Test {
 protected:
  NodeAndLeaseWrites() {
    for (const mesos::Agent& each : harness_.agents) {
      harness_.change_node(each.hostname,
                           [](Node& node) { node.meta.uid = kube::Uid(node.meta.name); });
    }
  }

  static std::vector<mesos::Agent> hundred_agents() {
    std::vector<mesos::Agent> agents;
    for (int number = 100; number < 200; ++number) agents.push_back(agent(std::to_string(number)));
    return agents;
  }

  Task<http::Reply> answer(http::ServerRequest request) {
    const bool is_lease = request.path.find("/leases/") != std::string::npos;
    (is_lease ? leases_ : nodes_).emplace_back(base_name(request.path));
    loop_.stop();
    if (is_lease ? holds_leases_ : holds_nodes_) co_await sleep(loop_, 1h);
    co_return http::Reply{status_, R"({"message": "not today"})"};
  }

  bool run_until(const std::function<bool()>& condition) {
    Timer look(loop_);
    for (const TimePoint deadline = Clock::now() + 1min; !condition(); loop_.run()) {
      if (Clock::now() > deadline) return false;
      look.after(10ms, [this] { loop_.stop(); });
    }
    return true;
  }

  void relabel_all() {
    for (mesos::Agent& each : harness_.agents) each.attributes["rack"] = "new";
    harness_.poll_master();
  }

  void deactivate_the_last() {
    harness_.agents.back().deactivated = true;
    harness_.poll_master();
  }

  CoreHarness harness_{hundred_agents()};
  Loop loop_;
  bool holds_leases_ = false;
  bool holds_nodes_ = false;
  int status_ = 200;
  std::vector<std::string> leases_;
  std::vector<std::string> nodes_;
  http::Server server_{loop_,
                       http::open_listener("127.0.0.1", 0).value(),
                       [this](http::ServerRequest request) { return answer(std::move(request)); },
                       {}};
  kube::Config config_{.server = fmt::format("http://127.0.0.1:{}", server_.port())};
  kube::Client node_client_{loop_, config_};
  kube::Client lease_client_{loop_, config_};
  NodeWriter node_writer_{node_client_, harness_.core()};
  LeaseRenewer lease_renewer_{lease_client_, harness_.core()};
};

TEST_F(NodeAndLeaseWrites, LeasesThatHangHoldUpNeitherEachOtherNorATaint) {
  holds_leases_ = true;
  ASSERT_TRUE(run_until([&] { return leases_.size() >= 32; }));
  deactivate_the_last();
  node_writer_.wake();
  ASSERT_TRUE(run_until([&] { return !nodes_.empty(); }));
  EXPECT_THAT(nodes_, testing::ElementsAre("199"));
}

TEST_F(NodeAndLeaseWrites, WritesToNodesThatHangHoldUpNoLease) {
  holds_nodes_ = true;
  relabel_all();
  EXPECT_TRUE(run_until([&] { return std::set(leases_.begin(), leases_.end()).size() == 100; }));
  EXPECT_FALSE(nodes_.empty());
}

TEST_F(NodeAndLeaseWrites, ATaintGoesBeforeNewLabels) {
  holds_nodes_ = true;
  relabel_all();
  deactivate_the_last();
  ASSERT_TRUE(run_until([&] { return nodes_.size() >= 4; }));
  EXPECT_THAT(nodes_, testing::Contains("199"));
}

TEST_F(NodeAndLeaseWrites, ARefusalIsAProblemUntilTheWriteIsMade) {
  status_ = 403;
  deactivate_the_last();
  ASSERT_TRUE(run_until(
      [&] { return !node_writer_.problem().empty() && !lease_renewer_.problem().empty(); }));
  EXPECT_EQ(node_writer_.problem(), "cannot write the Node 199: not today");
  EXPECT_TRUE(test::contains(lease_renewer_.problem(), "cannot renew the Lease of the Node 1"));
  status_ = 200;
  EXPECT_TRUE(run_until(
      [&] { return node_writer_.problem().empty() && lease_renewer_.problem().empty(); }));
}

}  // namespace
}  // namespace minion::scheduler
