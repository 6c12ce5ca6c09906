#include "proxy/shares.h"

#include <gmock/gmock.h>

#include "common/base/random.h"
#include "proxy/costs.h"
#include "samples.h"
#include "support/results.h"

namespace minion::proxy {
namespace {

struct Demand {
  std::string key;
  int wanted;
  int given;
};

TEST(Shares, OnlyTheNamespaceAtFaultIsLimited) {
  // The Services are listed from the oldest to the newest.
  const std::vector<std::vector<Demand>> cases = {
      {{"a/1", 60, 60}, {"b/1", 40, 40}},
      {{"a/1", 90, 40}, {"a/2", 15, 15}, {"b/1", 30, 30}},
      {{"a/1", 90, 40}, {"a-b/1", 90, 40}},
      {{"a/1", 20, 10}, {"a/2", 20, 10}, {"a/3", 20, 10}, {"b/1", 45, 45}},
      {{"a/z", 20, 10},
       {"a/y", 20, 10},
       {"a/x", 20, 0},
       {"b/1", 25, 25},
       {"c/1", 25, 25},
       {"d/1", 25, 25}}};
  for (const std::vector<Demand>& demands : cases) {
    Shares shares(Bytes(100), Bytes(10));
    WallTime created;
    for (const Demand& each : demands) shares.want(each.key, created += 1s, Bytes(each.wanted));
    shares.settle();
    for (const Demand& each : demands) {
      EXPECT_EQ(shares.limit_of(each.key).value_or(Bytes(each.wanted)).count, each.given)
          << each.key << " of case " << &demands - cases.data();
    }
  }
}

// A Service in `ns` with one slice, whose endpoints all have each port.
struct WideService {
  WideService(const std::string& ns, std::uint32_t number, Port ports, std::uint32_t endpoints) {
    Service made{.meta = {ns, fmt::format("s{}", number)}, .cluster_ip = Ipv4{10 << 24 | number}};
    Slice backends{.meta = made.meta, .service = made.meta.key(), .ipv4 = true};
    for (Port port = 1; port <= ports; ++port) {
      made.ports.push_back({.name = std::to_string(port), .port = port});
    }
    backends.ports = made.ports;
    for (std::uint32_t i = 0; i < endpoints; ++i)
      backends.endpoints.push_back({{1 << 24 | i}, true});
    service = std::make_shared<const Service>(std::move(made));
    slice = std::make_shared<const Slice>(std::move(backends));
  }

  Plan plan(const Host& host = {}) const { return plan_service(*service, {slice}, host); }
  Frontend first_frontend() const { return {{*service->cluster_ip, 1}}; }

  void add_to(Model& model) const {
    model.change(nullptr, service);
    model.change(nullptr, slice);
  }
  void remove_from(Model& model) const {
    model.change(service, nullptr);
    model.change(slice, nullptr);
  }

  Model::ServicePointer service;
  Model::SlicePointer slice;
};

TEST(Costs, PortsShareALongListOfAddresses) {
  const Plan wide = WideService("a", 1, 20, 1000).plan();
  EXPECT_NE(wide.routes.at(0).second.address_list, "");
  EXPECT_EQ(wide.routes.at(0).second.address_list, wide.routes.at(19).second.address_list);
  EXPECT_LT(cost_of(wide, {}), kibibytes(300));
  EXPECT_NE(WideService("b", 1, 20, 1000).plan().routes.at(0).second.address_list,
            wide.routes.at(0).second.address_list);
  EXPECT_EQ(WideService("a", 1, 2, 100).plan().routes.at(0).second.address_list, "");
}

TEST(Costs, BackendsWithPortsOfTheirOwnShareNothing) {
  const WideService wide("a", 1, 2, 1000);
  Slice other = *WideService("a", 1, 2, 1).slice;
  other.ports.at(0).port = 31000;
  const Plan plan =
      plan_service(*wide.service, {wide.slice, std::make_shared<const Slice>(other)}, {});
  EXPECT_EQ(plan.routes.at(0).second.address_list, "");
}

TEST(Costs, BackendsGoBeforePorts) {
  const WideService wide("a", 1, 20, 1000);
  const auto limited = [&](const Host& host, Bytes limit) {
    Plan plan = wide.plan(host);
    limit_cost(*wide.service, host, limit, plan);
    EXPECT_LE(cost_of(plan, host), limit);
    EXPECT_EQ(plan.refusals.at(0).reason, "ProxyMemoryExceeded");
    return plan.refusals.at(0).message;
  };
  EXPECT_TRUE(limited({}, kibibytes(128)).starts_with("at most 256 backends"));
  EXPECT_TRUE(limited({}, kibibytes(16)).starts_with("only 8 of its 20 addresses"));
  EXPECT_TRUE(limited({.binds_ports = true}, kibibytes(16)).starts_with("only 2 of its 20"));
  EXPECT_TRUE(limited({}, Bytes()).starts_with("it is not served"));
}

TEST(BoundedModel, ALargeServiceIsLimitedUntilThereIsRoom) {
  Model model(mebibytes(1));
  const WideService first("a", 1, 20, 1000);
  const WideService second("b", 2, 20, 1000);
  first.add_to(model);
  EXPECT_EQ(model.sync().routes.at(first.first_frontend())->backends.size(), 1000);
  second.add_to(model);
  const Model::Update crowded = model.sync();
  EXPECT_EQ(crowded.routes.at(first.first_frontend())->backends.size(), 512);
  EXPECT_EQ(crowded.notices.size(), 2);
  second.remove_from(model);
  EXPECT_EQ(model.sync().routes.at(first.first_frontend())->backends.size(), 1000);
  EXPECT_THAT(model.notices(10), testing::IsEmpty());
}

TEST(BoundedModel, NoFloodHarmsAnotherNamespaceOrPassesTheBound) {
  for (const bool userspace : {false, true}) {
    const Host host{.binds_ports = userspace};
    Random random(1);
    Model model(mebibytes(2));
    model.set_host(host);
    std::map<std::uint32_t, WideService> flood;
    const WideService small("victim", 1000, 2, 10);
    const WideService large("victim", 1001, 4, 1000);
    for (int step = 0; step < 600; ++step) {
      if (step == 300) {
        small.add_to(model);
        large.add_to(model);
      }
      const auto number = static_cast<std::uint32_t>(random.below(200));
      if (const auto old = flood.extract(number)) old.mapped().remove_from(model);
      const bool wide = random.below(4) == 0;
      const WideService added("flood", number, wide ? 40 : 10, wide ? 200 : 5);
      flood.emplace(number, added).first->second.add_to(model);
      if (step % 10 == 9) model.sync();
    }
    std::map<std::string, Plan> served;
    for (const auto& each : model.served(SIZE_MAX)) {
      served[each.service->meta.key()].routes.emplace_back(each.frontend, *each.route);
    }
    Bytes total;
    for (const auto& [key, plan] : served) total += cost_of(plan, host);
    EXPECT_LE(total, mebibytes(2));
    EXPECT_GT(total, mebibytes(1));
    EXPECT_EQ(served["victim/s1000"].routes, small.plan(host).routes);
    EXPECT_EQ(served["victim/s1001"].routes, large.plan(host).routes);
  }
}

TEST(BoundedModel, AnObjectThatIsCutDownStillServesAndSaysSo) {
  const WideService wide("a", 1, 20, 1000);
  const auto slice = std::make_shared<const Slice>(cut_down(*wide.slice));
  for (const Plan& plan : {plan_service(*wide.service, {slice}, {}),
                           plan_service(cut_down(*wide.service), {wide.slice}, {})}) {
    EXPECT_GE(plan.routes.at(0).second.backends.size(), 16);
    EXPECT_EQ(plan.refusals.at(0).reason, "ProxyMemoryExceeded");
  }
  EXPECT_LT(held_size(*slice), kibibytes(1));
  EXPECT_GT(held_size(*wide.slice), kibibytes(15));
}

}  // namespace
}  // namespace minion::proxy
