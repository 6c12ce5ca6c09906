#include "common/mesos/master_client.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "common/http/server.h"
#include "support/results.h"

namespace minion::mesos {
namespace {

class Masters : public testing::Test {
 protected:
  MasterAddress serve(http::Server::ImmediateHandler handler) {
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
  MasterClient client(loop_, round_robin({follower}));

  const auto subscription = run_until_done(loop_, client.subscribe({}));
  ASSERT_TRUE(test::succeeded(subscription));
  EXPECT_TRUE(
      test::succeeded(run_until_done(loop_, client.send(subscription->session, call::Revive{}))));
  EXPECT_EQ(stream_ids, (std::vector<std::string>{"", "new"}));
}

TEST_F(Masters, AfterAFailureTheNextIsTried) {
  MasterClient client(loop_, round_robin({serve(http::Reply{503, "No leader elected"}),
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
  MasterClient client(loop_, round_robin({serve(redirect)}), {"me", "secret"});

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
  MasterClient client(loop_, round_robin({{"127.0.0.1", http::port_of(listener)}}));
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
  MasterClient client(loop_, round_robin({self}));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.get_agents()), "answered 307"));
}

TEST_F(Masters, AnotherKindOfServerIsNotTakenForAnEmptyCluster) {
  MasterClient client(loop_, round_robin({serve(http::Reply{200, "{}"})}));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.get_agents()), "not a Mesos master"));
  EXPECT_TRUE(test::failed_with(run_until_done(loop_, client.subscribe({})), "not a Mesos master"));
}

TEST_F(Masters, AgentsAreReadAndRecoveredOnesCountAsAway) {
  MasterClient client(loop_, round_robin({serve(http::Reply{200, R"json({"get_agents": {
      "agents": [{"active": true, "pid": "slave(1)@10.0.0.5:5051",
                  "capabilities": [{"type": "TASK_RESOURCE_LIMITS"}],
                  "agent_info": {"id": {"value": "S0"}, "hostname": "one", "attributes": [
                      {"name": "rack", "text": {"value": "a"}},
                      {"name": "cores", "scalar": {"value": 16.0}},
                      {"name": "span", "ranges": {}}]}}],
      "recovered_agents": [{"id": {"value": "S1"}, "hostname": "two"}]},
      "type": "GET_AGENTS"})json"})}));
  const std::vector<Agent> agents = run_until_done(loop_, client.get_agents()).value();
  ASSERT_EQ(agents.size(), 2U);
  EXPECT_EQ(agents[0].ip, "10.0.0.5");
  EXPECT_EQ(agents[0].attributes, (StringMap{{"rack", "a"}, {"cores", "16"}, {"span", ""}}));
  EXPECT_TRUE(agents[0].connected && agents[0].has_task_limits);
  EXPECT_FALSE(agents[1].connected);
}

TEST_F(Masters, AnAnswerThatIsCutShortIsNotTakenForASmallerCluster) {
  const http::Reply reply{200, R"({"type": "GET_AGENTS", "get_agents": {"agents": [{}, {})"};
  MasterClient client(loop_, round_robin({serve(reply)}));
  EXPECT_FALSE(run_until_done(loop_, client.get_agents()));
}

// Its executors have 400 KiB of data, which is over 256 MiB in all. The last one's data differs.
http::Reply five_hundred_executors(const std::string& data) {
  const auto file = std::make_shared<const Fd>(memfd_create("answer", MFD_CLOEXEC));
  const auto add = [&](std::string_view text) { EXPECT_TRUE(write_all(file->get(), text)); };
  add(R"({"type": "GET_EXECUTORS", "get_executors": {"executors": [)");
  for (int agent = 0; agent < 500; ++agent) {
    add(fmt::format(R"({{"agent_id": {{"value": "S{}"}}, "executor_info": {{
        "framework_id": {{"value": "{}"}}, "executor_id": {{"value": "minion"}},
        "resources": [{{"name": "mem", "type": "SCALAR", "scalar": {{"value": {}}}}}], "data": ")",
                    agent, agent == 7 ? "theirs" : "ours", agent + 64));
    add(data);
    add(agent < 499 ? R"("}},)" : R"(AAAA"}}]}})");
  }
  return {.file = file};
}

TEST_F(Masters, ExecutorsAreReadWhateverTheirSizeAndEqualOnesAreKeptOnce) {
  const std::string data(400 * 1024 / 3 * 4, 'z');
  MasterClient client(loop_, round_robin({serve(five_hundred_executors(data))}));
  const auto executors = run_until_done(loop_, client.get_executors(FrameworkId("ours")));
  ASSERT_TRUE(test::succeeded(executors));
  EXPECT_EQ(executors->size(), 499U);
  const Executor& first = executors->find(AgentId("S0"))->second;
  EXPECT_TRUE((*first.info)["data"].text() == data);
  EXPECT_EQ(first.info.use_count(), 498);
  EXPECT_EQ(executors->find(AgentId("S1"))->second.resources.total().memory, mebibytes(65));
  EXPECT_TRUE((*executors->find(AgentId("S499"))->second.info)["data"].text() == data + "AAAA");
}

TEST_F(Masters, AFrameworkIsLookedUpWithoutTheExecutors) {
  const StringMap answers = {{"GET_FRAMEWORKS", R"({"type": "GET_FRAMEWORKS", "get_frameworks": {
          "frameworks": [{"framework_info": {"id": {"value": "ours"}}, "connected": true}],
          "completed_frameworks": [{"framework_info": {"id": {"value": "ended"}}}]}})"},
                             {"GET_TASKS", R"({"type": "GET_TASKS", "get_tasks": {
          "tasks": [{"framework_id": {"value": "ours"}}, {"framework_id": {"value": "theirs"}}],
          "completed_tasks": [{"framework_id": {"value": "ours"}}]}})"}};
  MasterClient client(
      loop_, round_robin({serve([&](const http::ServerRequest& request) {
        const auto answer = answers.find(Json::parse(request.body).value()["type"].string());
        return answer != answers.end() ? http::Reply{200, answer->second} : http::Reply{500};
      })}));
  const auto ours = run_until_done(loop_, client.get_framework(FrameworkId("ours")));
  ASSERT_TRUE(test::succeeded(ours));
  EXPECT_TRUE(ours->value().connected);
  EXPECT_EQ(ours->value().tasks, 1U);
  EXPECT_FALSE(run_until_done(loop_, client.get_framework(FrameworkId("ended"))).value());
}

TEST_F(Masters, EachTaskOfALaunchCarriesTheExecutorsData) {
  std::string sent;
  const MasterAddress master = serve([&](const http::ServerRequest& request) {
    sent = request.body;
    return http::Reply{202};
  });
  const Json info = Json::object({{"name", R"("data":"*")"}, {"data", "UEsDBA=="}});
  const call::Accept accept{.executor = {.info = std::make_shared<const Json>(info)},
                            .tasks = {{.name = R"(","data":"*)", .data = "*"}, {.name = "two"}}};
  const Session session{master.str(), "stream", FrameworkId("ours")};
  MasterClient client(loop_, round_robin({master}));
  ASSERT_TRUE(test::succeeded(run_until_done(loop_, client.send(session, accept))));
  EXPECT_EQ(sent, encode_scheduler_call(session.framework, accept).dump());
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
