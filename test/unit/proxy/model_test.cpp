#include "proxy/model.h"

#include <gmock/gmock.h>

#include "samples.h"
#include "support/results.h"

namespace minion::proxy {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class ModelTest : public testing::Test {
 protected:
  ModelTest() { model_.set_host(first_node()); }

  template <class Pointer>
  Pointer add(Pointer object) {
    model_.change(Pointer(), object);
    return object;
  }
  template <class Pointer>
  void remove(const Pointer& object) {
    model_.change(object, Pointer());
  }

  Model::ServicePointer owner(const Frontend& frontend) const {
    for (const Model::Served& each : model_.served(100)) {
      if (each.frontend == frontend) return each.service;
    }
    return nullptr;
  }

  static Model::ServicePointer claiming(const std::string& ip, int number, int year) {
    return service(
        fmt::format(R"("clusterIPs": ["10.96.1.{}"], "externalIPs": ["{}"])", number, ip),
        fmt::format("claimant-{}", number), "{}", year);
  }

  Model model_;
  const Frontend web_ = tcp("10.96.0.10", 80);
};

TEST_F(ModelTest, SlicesMayComeBeforeTheirServiceAndOutliveIt) {
  add(slice({endpoint(1)}));
  EXPECT_THAT(model_.sync().routes, IsEmpty());
  const auto web = add(service());
  EXPECT_THAT(texts(model_.sync().routes.at(web_)->backends), ElementsAre("10.0.0.1:31000"));
  EXPECT_EQ(model_.service_count(), 1);
  remove(web);
  EXPECT_EQ(model_.sync().routes.at(web_), nullptr);
  EXPECT_EQ(model_.service_count(), 0);
  add(web);
  EXPECT_THAT(texts(model_.sync().routes.at(web_)->backends), ElementsAre("10.0.0.1:31000"));
}

TEST_F(ModelTest, ReportsOnlyWhatChanged) {
  const auto web = add(service());
  add(service(R"("clusterIPs": ["10.96.0.11"])", "other"));
  const auto first = add(slice({endpoint(1)}));
  EXPECT_EQ(model_.sync().routes.size(), 2);

  model_.change(web, service());
  model_.change(first, slice({endpoint(1)}));
  EXPECT_THAT(model_.sync().routes, IsEmpty());

  model_.change(first, slice({endpoint(2)}));
  const RouteChanges changes = model_.sync().routes;
  ASSERT_EQ(changes.size(), 1);
  EXPECT_THAT(texts(changes.at(web_)->backends), ElementsAre("10.0.0.2:31000"));
}

TEST_F(ModelTest, ASliceCanMoveToAnotherService) {
  add(service());
  add(service(R"("clusterIPs": ["10.96.0.11"])", "other"));
  const auto before = add(slice({endpoint(1)}));
  model_.sync();
  model_.change(before, slice({.endpoints = endpoint(1), .service = "other"}));
  const RouteChanges changes = model_.sync().routes;
  EXPECT_THAT(changes.at(web_)->backends, IsEmpty());
  EXPECT_EQ(changes.at(tcp("10.96.0.11", 80))->backends.size(), 1);
}

TEST_F(ModelTest, AnAddressCanPassFromOneServiceToAnotherAtOnce) {
  const auto old = add(service("", "z"));
  model_.sync();
  remove(old);
  add(service("", "a", "{}", 2027));
  const Model::Update update = model_.sync();
  EXPECT_NE(update.routes.at(web_), nullptr);
  EXPECT_THAT(update.notices, IsEmpty());
  EXPECT_EQ(owner(web_)->meta.name, "a");
}

TEST_F(ModelTest, NoExternalIpTakesAClusterIp) {
  add(claiming("10.96.0.10", 1, 2000));
  add(service());
  const Model::Update update = model_.sync();
  EXPECT_EQ(update.routes.at(web_)->kind, FrontendKind::kClusterIp);
  ASSERT_EQ(update.notices.size(), 1);
  EXPECT_EQ(update.notices[0].service->meta.name, "claimant-1");
  EXPECT_TRUE(test::contains(update.notices[0].refusal.message, "the Service shop/web has it"));
}

TEST_F(ModelTest, TheOldestClaimWinsAndTheNextInherits) {
  const Frontend shared = tcp("192.0.2.1", 80);
  add(claiming("192.0.2.1", 1, 2021));
  const auto oldest = add(claiming("192.0.2.1", 2, 2020));
  EXPECT_EQ(model_.sync().notices.size(), 1);
  EXPECT_EQ(owner(shared), oldest);
  EXPECT_THAT(model_.sync().notices, IsEmpty());
  EXPECT_EQ(model_.notices(10).size(), 1);

  remove(oldest);
  EXPECT_NE(model_.sync().routes.at(shared), nullptr);
  EXPECT_EQ(owner(shared)->meta.name, "claimant-1");
  EXPECT_THAT(model_.notices(10), IsEmpty());
}

TEST_F(ModelTest, ARefusalIsReportedOnceAndListedWhileItLasts) {
  const auto odd = add(service(R"("externalIPs": ["2001:db8::1"])"));
  EXPECT_EQ(model_.sync().notices.size(), 1);
  add(slice({endpoint(1)}));
  EXPECT_THAT(model_.sync().notices, IsEmpty());
  EXPECT_EQ(model_.notices(10).size(), 1);
  EXPECT_THAT(model_.notices(0), IsEmpty());
  model_.change(odd, service());
  model_.sync();
  EXPECT_THAT(model_.notices(10), IsEmpty());
}

TEST_F(ModelTest, NodePortsComeWithTheNodesAddress) {
  model_.set_host({});
  add(service(R"("ports": [{"port": 80, "nodePort": 30080}])"));
  EXPECT_EQ(model_.sync().routes.size(), 1);
  model_.set_host(first_node());
  const RouteChanges changes = model_.sync().routes;
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes.begin()->first, tcp("10.0.0.1", 30080));
  EXPECT_EQ(model_.served(10).size(), 2);
  EXPECT_EQ(model_.served(1).size(), 1);
}

}  // namespace
}  // namespace minion::proxy
