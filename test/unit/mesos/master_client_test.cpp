#include "common/mesos/master_client.h"

#include <sys/socket.h>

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
  MasterClient client(loop_, each_in_turn({follower}));

  const auto subscription = run_until_done(loop_, client.subscribe({}));
  ASSERT_TRUE(test::succeeded(subscription));
  EXPECT_TRUE(
      test::succeeded(run_until_done(loop_, client.send(subscription->session, call::Revive{}))));
  EXPECT_EQ(stream_ids, (std::vector<std::string>{"", "new"}));
}

TEST_F(Masters, AfterAFailureTheNextIsTried) {
  MasterClient client(loop_, each_in_turn({serve(http::Reply{503, "No leader elected"}),
                                           serve(http::Reply{200, R"({"type": "GET_AGENTS"})"})}));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.get_agents()), "503 No leader"));
  EXPECT_TRUE(test::succeeded(run_until_done(loop_, client.get_agents())));
}

TEST_F(Masters, CredentialsGoWithEveryCallAndFollowARedirect) {
  std::vector<std::string> logins;
  const MasterAddress leader = serve([&](const http::ServerRequest& request) {
    logins.push_back(http::find_header(request.headers, "Authorization"));
    return http::Reply{.headers = {{"Mesos-Stream-Id", "new"}}};
  });
  const http::Reply redirect{.status = 307, .headers = {{"Location", "//" + leader.str()}}};
  MasterClient client(loop_, each_in_turn({serve(redirect)}), {"me", "secret"});

  const auto subscription = run_until_done(loop_, client.subscribe({}));
  ASSERT_TRUE(test::succeeded(subscription));
  EXPECT_TRUE(
      test::succeeded(run_until_done(loop_, client.send(subscription->session, call::Revive{}))));
  EXPECT_EQ(logins, std::vector<std::string>(2, "Basic bWU6c2VjcmV0"));
}

TEST_F(Masters, AStreamThatStaysOpenAndSilentEnds) {
  const Fd listener = http::open_listener("127.0.0.1", 0).value();
  Fd connection;
  FdWatch watch(loop_, listener.get());
  watch.on_readable([&] {
    connection = Fd(accept(listener.get(), nullptr, nullptr));
    std::ignore = write_all(connection.get(), "HTTP/1.1 200 OK\r\nMesos-Stream-Id: a\r\n\r\n2\n{}");
    watch.on_readable(nullptr);
  });
  MasterClient client(loop_, each_in_turn({{"127.0.0.1", http::port_of(listener)}}));
  auto subscription = run_until_done(loop_, client.subscribe({}, 1s));
  ASSERT_TRUE(test::succeeded(subscription));
  EXPECT_TRUE(test::succeeded(run_until_done(loop_, subscription->events.next())));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, subscription->events.next()), "no answer"));
}

TEST_F(Masters, ARedirectLoopEnds) {
  MasterAddress self;
  self = serve([&](const http::ServerRequest& /*request*/) {
    return http::Reply{.status = 307, .headers = {{"Location", "//" + self.str()}}};
  });
  MasterClient client(loop_, each_in_turn({self}));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.get_agents()), "answered 307"));
}

TEST_F(Masters, AnotherKindOfServerIsNotTakenForAnEmptyCluster) {
  MasterClient client(loop_, each_in_turn({serve(http::Reply{200, "{}"})}));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.get_agents()), "not a Mesos master"));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.subscribe({})), "not a Mesos master"));
}

TEST(MasterList, IsReadOrRefusedByName) {
  const auto masters = parse_masters("One, http://two:5051/").value();
  EXPECT_EQ(masters.at(0).str(), "one:5050");
  EXPECT_EQ(masters.at(1).str(), "two:5051");
  EXPECT_TRUE(parse_masters("https://one").value().at(0).https);
  EXPECT_TRUE(test::failed_with(parse_masters("ftp://one"), "ftp:// is not supported"));
  for (const char* bad : {"", "one,", "one:0", "one:port", "one/path", "user@one"}) {
    EXPECT_TRUE(test::failed_with(parse_masters(bad), "HOST:PORT")) << bad;
  }
  EXPECT_EQ(parse_masters("http://me:open,sesame@one").error().message.find("open"),
            std::string::npos);
}

}  // namespace
}  // namespace minion::mesos
