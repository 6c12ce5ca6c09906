#include "proxy/userspace/balancer.h"

#include <gmock/gmock.h>

#include "samples.h"

namespace minion::proxy {
namespace {

class BalancerTest : public testing::Test {
 protected:
  static Address backend(Port port) { return address("10.0.0.1", port); }

  void serve(const std::vector<Port>& ports, ServiceRoute route = {}) {
    for (const Port port : ports) route.backends.push_back(backend(port));
    balancer.set(caller.frontend, std::make_shared<const ServiceRoute>(std::move(route)));
  }

  std::vector<int> pick(Duration when = 0s) {
    std::vector<int> ports;
    for (const Address& each : balancer.pick(caller, TimePoint(when))) ports.push_back(each.port);
    return ports;
  }

  Balancer balancer;
  Caller caller{tcp("10.96.0.10", 80), address("172.17.0.2", 0).ip};
};

TEST_F(BalancerTest, TakesTurnsAndOffersAFewOthersToTry) {
  serve({1, 2, 3, 4, 5, 6});
  EXPECT_THAT(pick(), testing::ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(pick(), testing::ElementsAre(2, 3, 4, 5, 6));
  EXPECT_THAT(pick(), testing::ElementsAre(3, 4, 5, 6, 1));
  balancer.set(caller.frontend, nullptr);
  EXPECT_THAT(pick(), testing::IsEmpty());
}

TEST_F(BalancerTest, AffinityLastsUntilItsTimeoutOrItsBackendEnds) {
  serve({1, 2, 3}, {.affinity = 10s});
  balancer.remember(caller, backend(3), TimePoint());
  balancer.forget_expired(TimePoint(9s));
  EXPECT_THAT(pick(9s), testing::ElementsAre(3, 1, 2));
  EXPECT_THAT(pick(10s), testing::ElementsAre(1, 2, 3));

  balancer.remember(caller, backend(3), TimePoint(10s));
  serve({1, 2}, {.affinity = 10s});
  EXPECT_THAT(pick(11s), testing::UnorderedElementsAre(1, 2));
}

TEST_F(BalancerTest, ExternalClientsGetOnlyTheirOwnBackends) {
  serve({1, 2}, {.outside_backends = Backends{backend(2)}});
  EXPECT_THAT(pick(), testing::ElementsAre(1, 2));
  caller.outside = true;
  EXPECT_THAT(pick(), testing::ElementsAre(2));
}

TEST_F(BalancerTest, NeverOffersAnAddressThatItServes) {
  serve({1, 2});
  balancer.set({backend(1), Protocol::kTcp}, std::make_shared<const ServiceRoute>());
  EXPECT_THAT(pick(), testing::ElementsAre(2));
}

}  // namespace
}  // namespace minion::proxy
