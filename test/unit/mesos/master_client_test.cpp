#include "common/mesos/master_client.h"

#include "common/http/server.h"
#include "support/results.h"

namespace minion::mesos {
namespace {

class Masters : public testing::Test {
 protected:
  MasterAddress serve(http::Server::Handler handler) {
    servers_.push_back(http::Server::listen(loop_, "127.0.0.1", 0, std::move(handler)).value());
    return {"127.0.0.1", servers_.back()->port()};
  }

  MasterAddress serve(const http::Reply& reply) {
    return serve([reply](const http::ServerRequest& /*request*/) { return reply; });
  }

  Loop loop_;
  std::vector<std::unique_ptr<http::Server>> servers_;
};

TEST_F(Masters, ARedirectWithoutASchemeLeadsToTheLeaderAndCallsGoThereWithItsStreamId) {
  std::vector<std::string> stream_ids;
  const MasterAddress leader = serve([&](const http::ServerRequest& request) {
    stream_ids.push_back(http::find_header(request.headers, "Mesos-Stream-Id"));
    return http::Reply{.headers = {{"Mesos-Stream-Id", "new"}}};
  });
  const MasterAddress follower = serve(http::Reply{
      .status = 307, .headers = {{"Location", "//" + leader.str() + "/master/api/v1/scheduler"}}});
  MasterClient client(loop_, {follower});

  const auto subscription = run_until_done(loop_, client.subscribe({}));
  ASSERT_TRUE(test::succeeded(subscription));
  EXPECT_TRUE(
      test::succeeded(run_until_done(loop_, client.send(subscription->session, call::Revive{}))));
  EXPECT_EQ(stream_ids, (std::vector<std::string>{"", "new"}));
}

TEST_F(Masters, AfterAFailureTheNextIsTried) {
  MasterClient client(loop_, {serve(http::Reply{503, "No leader elected"}),
                              serve(http::Reply{200, R"({"type": "GET_AGENTS"})"})});
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.get_agents()), "503 No leader"));
  EXPECT_TRUE(test::succeeded(run_until_done(loop_, client.get_agents())));
}

TEST_F(Masters, ARedirectLoopEnds) {
  MasterAddress self;
  self = serve([&](const http::ServerRequest& /*request*/) {
    return http::Reply{.status = 307, .headers = {{"Location", "//" + self.str()}}};
  });
  MasterClient client(loop_, {self});
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.get_agents()), "answered 307"));
}

TEST_F(Masters, AnotherKindOfServerIsNotTakenForAnEmptyCluster) {
  MasterClient client(loop_, {serve(http::Reply{200, "{}"})});
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.get_agents()), "not a Mesos master"));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.subscribe({})), "not a Mesos master"));
}

TEST(MasterList, IsReadOrRefusedByName) {
  const auto masters = parse_masters("One, http://two:5051/").value();
  EXPECT_EQ(masters.at(0).str(), "one:5050");
  EXPECT_EQ(masters.at(1).str(), "two:5051");
  EXPECT_TRUE(test::failed_with(parse_masters("zk://one:2181/mesos"), "zk:// is not supported"));
  for (const char* bad : {"", "one,", "one:0", "one:port", "one/path", "user@one"}) {
    EXPECT_TRUE(test::failed_with(parse_masters(bad), "HOST:PORT")) << bad;
  }
}

}  // namespace
}  // namespace minion::mesos
