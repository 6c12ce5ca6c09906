#include "executor/runtime/docker/cache.h"

#include "docker/fake_docker.h"
#include "docker/samples.h"
#include "support/results.h"

namespace minion::executor::docker {
namespace {

using namespace test;

class Cache : public testing::Test {
 protected:
  // Describes the sample container, which is gone if it has no status.
  FakeDocker::Reply describe(const std::string& request, const std::string& status) const {
    const auto details = sample_details(host);
    const bool listing = request.find("/containers/json") != std::string::npos;
    if (status.empty()) return {listing ? 200 : 404, "[]"};
    Json json = Json::object({{"Id", details.id}});
    if (listing) {
      json.set("Names", Json().push("/" + details.name)).set("Labels", details.labels);
      return {200, Json().push(json.set("State", status)).dump()};
    }
    json.set("Name", "/" + details.name).set("Config", Json().set("Labels", details.labels));
    json.set("State", Json().set("Status", status).set("Running", status == "running"));
    return {200, json.dump()};
  }

  void list(const std::string& status) {
    server.handler = [&](const std::string& request) { return describe(request, status); };
    ASSERT_TRUE(
        succeeded(run_until_done(loop, cache.synchronise(ContainerCache::Depth::kDifferences))));
  }

  Container::State state() const { return cache.index().of(kube::Uid("uid")).at(0).state; }

  Task<> refresh_and_stop() {
    const auto refreshed = co_await cache.refresh(ContainerId("c1"));
    EXPECT_TRUE(succeeded(refreshed));
    loop.stop();
  }

  const HostSettings host = sample_host(CgroupPlan::Method::kParent);
  Loop loop;
  FakeDocker server{loop};
  api::Client client{loop, server.socket()};
  int changes = 0;
  int removals = 0;
  ContainerCache cache{client,
                       host.owner.instance,
                       {[](ContainerRecord&) {}, [this](const ContainerRecord&) { ++removals; },
                        [this](const kube::Uid&) { ++changes; }}};
};

TEST_F(Cache, AContainerThatDockerIsSilentAboutPutsOnlyItsPodInDoubt) {
  server.handler = [&](const std::string& request) -> std::optional<FakeDocker::Reply> {
    if (request.find("/containers/json") == std::string::npos) return std::nullopt;
    return describe(request, "running");
  };
  EXPECT_TRUE(
      succeeded(run_until_done(loop, cache.synchronise(ContainerCache::Depth::kEverything, 10ms))));
  EXPECT_TRUE(cache.in_doubt(kube::Uid("uid")));
  EXPECT_FALSE(cache.in_doubt(kube::Uid("other")));
  list("running");
  EXPECT_FALSE(cache.in_doubt(kube::Uid("uid")));
}

TEST_F(Cache, AListMakesGoodLostEvents) {
  list("running");
  EXPECT_EQ(state(), Container::State::kRunning);
  list("exited");
  EXPECT_EQ(state(), Container::State::kExited);
  list("");
  EXPECT_TRUE(cache.index().pods().empty());
  EXPECT_EQ(changes, 3);
  EXPECT_EQ(removals, 1);
}

TEST_F(Cache, WhatHasNotChangedIsNotInspected) {
  list("running");
  server.requests.clear();
  list("running");
  EXPECT_EQ(server.requests.size(), 1U);
  EXPECT_EQ(changes, 1);
}

TEST_F(Cache, AnOvertakenAnswerIsDropped) {
  server.handler = [&](const std::string&) {
    loop.stop();
    return std::nullopt;
  };
  const Job slow(loop, refresh_and_stop());
  loop.run();

  list("exited");
  server.answer_held(describe("", "running"));
  loop.run();
  EXPECT_FALSE(slow.running());
  EXPECT_EQ(state(), Container::State::kExited);
}

}  // namespace
}  // namespace minion::executor::docker
