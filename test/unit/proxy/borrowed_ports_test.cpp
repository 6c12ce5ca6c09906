#include "proxy/borrowed_ports.h"

#include <gmock/gmock.h>

#include "samples.h"

namespace minion::proxy {
namespace {

using contract::Ports;
using testing::IsEmpty;

class Borrowing : public testing::Test {
 protected:
  Borrowing() { host_.borrows_ports = true; }

  Model::ServicePointer add(const std::string& ns, int node_port, int year = 2026) {
    Service made = *service(fmt::format(R"("ports": [{{"port": {0}, "nodePort": {1}}},
                                {{"port": {0}, "nodePort": {1}, "protocol": "UDP"}}])",
                                        node_port - 29000, node_port),
                            std::to_string(node_port), "{}", year);
    made.meta.ns = ns;
    auto pointer = std::make_shared<const Service>(std::move(made));
    model_.change(nullptr, pointer);
    return pointer;
  }

  // Returns the new notices.
  std::vector<Model::Notice> sync(const Ports& granted, Duration later = 0s) {
    model_.set_host(host_);
    Model::Update update = model_.sync();
    ports_.filter(update, model_, host_, granted, now_ += later);
    for (const auto& [frontend, route] : update.routes) {
      if (frontend.address.ip != host_.ip) continue;
      in_plane_.erase(frontend.address.port);
      if (route) in_plane_.insert(frontend.address.port);
    }
    return update.notices;
  }

  Host host_ = first_node();
  Model model_;
  BorrowedPorts ports_;
  Ports in_plane_;
  TimePoint now_;
};

TEST_F(Borrowing, APortIsServedOnlyWhileItIsGranted) {
  add("shop", 30500);
  const auto web = add("shop", 31500);
  EXPECT_THAT(sync({}), IsEmpty());
  EXPECT_EQ(ports_.claims(), (contract::NodePortClaims{.wanted = {31500}}));
  EXPECT_EQ(in_plane_, Ports{30500});
  sync({31500});
  EXPECT_EQ(in_plane_, (Ports{30500, 31500}));
  EXPECT_EQ(ports_.claims().served, Ports{31500});
  sync({});
  EXPECT_EQ(in_plane_, Ports{30500});
  sync({31500});
  model_.change(web, nullptr);
  sync({31500});
  EXPECT_EQ(in_plane_, Ports{30500});
  EXPECT_EQ(ports_.claims(), contract::NodePortClaims());
}

TEST_F(Borrowing, APortIsReportedOnceAndOnlyAfterAWait) {
  add("shop", 31500);
  EXPECT_THAT(sync({}), IsEmpty());
  EXPECT_THAT(sync({}, kLongestWaitForPort - 1s), IsEmpty());
  EXPECT_TRUE(ports_.is_waiting());
  const auto notices = sync({}, 1s);
  ASSERT_EQ(notices.size(), 1);
  EXPECT_EQ(notices[0].refusal.reason, "NodePortUnavailable");
  EXPECT_FALSE(ports_.is_waiting());
  EXPECT_THAT(sync({}, 1h), IsEmpty());
  EXPECT_EQ(ports_.notices(20).size(), 1);

  sync({31500});
  EXPECT_THAT(ports_.notices(20), IsEmpty());
  EXPECT_THAT(sync({}, 1h), IsEmpty());
}

TEST_F(Borrowing, NoNamespaceTakesAllThePorts) {
  for (int port = 31000; port < 31400; ++port) add("greedy", port, 2020);
  add("modest", 31900);
  const auto notices = sync({});
  EXPECT_EQ(ports_.claims().wanted.size(), contract::kMostBorrowedNodePorts);
  EXPECT_TRUE(ports_.claims().wanted.contains(31900));
  ASSERT_EQ(notices.size(), 401 - contract::kMostBorrowedNodePorts);
  EXPECT_EQ(notices[0].refusal.reason, "TooManyNodePorts");
}

TEST_F(Borrowing, HalfOfAFewPortsAreLeftToTasks) {
  host_.mesos_ports = PortRanges::parse("31000-31003").value();
  for (int port = 31000; port <= 31003; ++port) add("shop", port, 33030 - port);
  sync({});
  EXPECT_EQ(ports_.claims().wanted, (Ports{31002, 31003}));
}

TEST_F(Borrowing, OnlyNodePortsAndHealthChecksAreBorrowed) {
  const auto balanced = service(R"("type": "LoadBalancer", "externalTrafficPolicy": "Local",
      "healthCheckNodePort": 31001, "externalIPs": ["10.0.0.1"], "ports": [{"port": 31002}])");
  model_.change(nullptr, balanced);
  EXPECT_EQ(sync({}).at(0).refusal.reason, "PortBelongsToMesos");
  EXPECT_EQ(ports_.claims().wanted, Ports{31001});
}

}  // namespace
}  // namespace minion::proxy
