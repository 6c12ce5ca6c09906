#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "minion/status/describe.h"
#include "minion/status/screen.h"
#include "minion/status/socket.h"
#include "minion/supervisor/report_channel.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::status {
namespace {

using contract::ConnectionState;
using supervisor::Role;
using supervisor::State;
using Sentences = std::vector<std::string>;

// Both are spelled as `minion status --json` documents them.
constexpr const char* kExecutorJson = R"({"node":"n1",
  "connections":{"mesos":{"state":"connected","address":"10.0.0.2:5051","problem":""},
                 "apiServer":{"state":"connected","address":"https://10.0.0.1:6443","problem":""},
                 "docker":{"state":"connected","address":"unix:///run/docker.sock","problem":""}},
  "cgroup":{"path":"/mesos/abc","version":"v2","driver":"systemd","contained":true,
            "memoryBytes":20971520,"memoryLimitBytes":134217728,"cpuSeconds":1.5,
            "cpuLimitMillicpu":500},
  "pods":[{"namespace":"default","name":"web","uid":"u1","phase":"Running","reason":"","ready":1,
           "containers":2,"restarts":3,"static":false,"task":"pod.1","ip":"172.17.0.2",
           "ports":[{"protocol":"TCP","containerPort":80,"hostPort":31000}]}],
  "certificateExpiry":"2030-01-02T03:04:05Z"})";
constexpr const char* kProxyJson = R"({"mode":"nftables","state":"serving",
  "services":[{"namespace":"default","name":"web","address":"10.96.0.9:80","protocol":"TCP",
               "backends":["10.0.0.2:31000"],"backendCount":3}],
  "serviceCount":1,"routeChanges":4})";

class StatusTest : public testing::Test {
 protected:
  template <class Details>
  ChildSnapshot running(Role role, pid_t pid, Result<Details> info) const {
    return {{.role = role,
             .backoff = Backoff(1s, 1s),
             .state = State::kRunning,
             .started_at = now_ - 90s,
             .heard_at = now_,
             .starts = 1},
            {.pid = pid,
             .report = contract::DaemonReport{true, {}, info.value()},
             .reported_at = now_}};
  }

  // By way of JSON, as `minion status` gets it.
  Instance described() const { return decode_instance(encode(describe(snapshot_, now_))); }
  Sentences problems() const { return described().problems; }
  contract::ExecutorReport& executor_report() {
    return std::get<contract::ExecutorReport>(executor_.info.report->details);
  }

  const Json executor_json_ = Json::parse(kExecutorJson).value();
  const Json proxy_json_ = Json::parse(kProxyJson).value();
  TimePoint now_ = TimePoint() + 100h;
  SupervisorSnapshot snapshot_{
      .pid = 10,
      .root_dir = "/sandbox",
      .under_mesos = true,
      .started_at = now_ - 26h,
      .children = {running(Role::kExecutor, 11, contract::decode_executor_report(executor_json_)),
                   running(Role::kProxy, 12, contract::decode_proxy_report(proxy_json_))}};
  ChildSnapshot& executor_ = snapshot_.children[0];
  ChildSnapshot& proxy_ = snapshot_.children[1];
};

TEST_F(StatusTest, KeepsTheDocumentedJson) {
  const Json json = encode(described());
  for (const auto& [key, value] : executor_json_.members())
    EXPECT_EQ(json[key].dump(), value.dump());
  EXPECT_EQ(json["proxy"].dump(), proxy_json_.dump());
  EXPECT_EQ(json["processes"].items()[0].dump(),
            R"({"name":"executor","pid":11,"state":"running","restarts":0,"uptimeSeconds":90,)"
            R"("lastExit":null,"reportAgeSeconds":0,"log":"","logBytesDropped":0})");
}

TEST_F(StatusTest, AReportThatDoesNotDecodeIsAProblem) {
  for (const char* line : {"", "{", "{}", R"({"ready":true})", R"({"ready":true,"proxy":{}})"}) {
    executor_.info.report = supervisor::EncodedReport{line}.decode();
    ASSERT_EQ(problems().size(), 1) << line;
    EXPECT_TRUE(test::contains(problems()[0], "executor: its report cannot be understood"));
  }
}

TEST_F(StatusTest, AnAnswerThatDoesNotDecodeIsUnhealthy) {
  const Instance instance = decode_instance(encode(described()).set("state", "dozing"));
  EXPECT_EQ(instance.pid, 10);
  EXPECT_FALSE(instance.healthy());
  EXPECT_TRUE(test::contains(render(instance), "state: \"dozing\" is not a known value"));
}

TEST_F(StatusTest, ShowsEverythingOnOneScreen) {
  Instance instance = described();
  instance.version = "1.0";
  EXPECT_EQ(render(instance),
            R"(Minion 1.0 on n1, under Mesos, pid 10, up 1d2h: healthy
Root directory: /sandbox

PROCESS   STATE    PID  UP     RESTARTS  LAST EXIT
executor  running  11   1m30s  0         -
proxy     running  12   1m30s  0         -

CONNECTION  STATE      ADDRESS
Mesos       connected  10.0.0.2:5051
API server  connected  https://10.0.0.1:6443
Docker      connected  unix:///run/docker.sock

CGROUP      VERSION  DRIVER   PODS INSIDE  MEMORY         CPU
/mesos/abc  v2       systemd  yes          20Mi of 128Mi  1.5s used, limit 500m

POD          PHASE    READY  RESTARTS  IP          PORTS          TASK
default/web  Running  1/2    3         172.17.0.2  31000->80/TCP  pod.1

PROXY    MODE      SERVICES
serving  nftables  1

SERVICE      ADDRESS           BACKENDS
default/web  10.96.0.9:80/TCP  10.0.0.2:31000 and 2 more
)");
}

TEST_F(StatusTest, StillListsThePodsWhileTheExecutorIsDown) {
  executor_.child.state = State::kWaiting;
  executor_.child.last_exit = {.code = 139, .signal = SIGSEGV};
  executor_.info.pid = 0;
  now_ += 3s;
  const Json instance = encode(described());
  EXPECT_FALSE(instance["healthy"].boolean(true));
  EXPECT_FALSE(instance["processes"].items()[0]["pid"]);
  for (const char* part : {"UNHEALTHY", "default/web", "as the executor saw them 3s ago",
                           "the executor is down, and about to be restarted; it was killed by "
                           "SIGSEGV; see 'minion logs executor'"}) {
    EXPECT_TRUE(test::contains(render(described()), part));
  }
}

TEST_F(StatusTest, SaysThereAreNoPodsOnlyIfDockerDid) {
  executor_report().pods.clear();
  executor_report().runtime.connection.state = ConnectionState::kConnecting;
  EXPECT_TRUE(test::contains(render(described()), "Pods cannot be listed without Docker"));
  executor_report().runtime.connection.state = ConnectionState::kConnected;
  EXPECT_TRUE(test::contains(render(described()), "No pods."));
}

TEST_F(StatusTest, GathersEachProblemOnce) {
  executor_.info.report->problems = {"Docker is away"};
  executor_report().runtime.connection = {ConnectionState::kUnavailable, "", "Docker is away"};
  executor_report().mesos.state = ConnectionState::kConnecting;
  executor_report().api_server.state = ConnectionState::kUnused;
  proxy_.info.log_problem = "the disk is full";
  EXPECT_EQ(problems(),
            (Sentences{"executor: Docker is away", "executor: the Mesos connection is not up yet",
                       "proxy: the disk is full"}));
}

TEST_F(StatusTest, OneRestartIsHealthyButSilenceAndACrashLoopAreNot) {
  proxy_.child.last_exit = {.code = 1};
  proxy_.child.failures = 1;
  EXPECT_EQ(problems(), Sentences{});
  proxy_.child.failures = 3;
  executor_.child.heard_at -= 6s;
  ASSERT_EQ(problems().size(), 2);
  EXPECT_TRUE(test::contains(problems()[0], "the executor has sent no heartbeat for 6s"));
  EXPECT_TRUE(test::contains(problems()[1], "the proxy has failed 3 times in a row"));
}

TEST_F(StatusTest, LetsNoOutsideTextControlTheTerminal) {
  executor_.info.report->problems = {"a\x1b[2J"};
  executor_report().node = "\x1b";
  executor_report().pods = {{.name = "\x1b", .reason = "\x1b"}};
  EXPECT_EQ(render(described()).find('\x1b'), std::string::npos);
}

// Asks from another thread, while the loop serves.
std::vector<Json> ask(Loop& loop, const std::string& runtime_dir) {
  std::vector<Json> instances;
  std::jthread asker([&] {
    instances = ask_instances(runtime_dir, 60s).value();
    loop.stop();
  });
  loop.run();
  asker.join();
  return instances;
}

TEST(StatusSocketTest, ServesLargeAnswersFromAPathTooLongForAnAddress) {
  const test::TempDir directory;
  const std::string runtime_dir = directory.path(std::string(200, 'x'));
  Json answer = Json::object({{"formatVersion", 1}, {"big", std::string(2 << 20, 'y')}});
  Loop loop;
  auto first = Server::open(loop, runtime_dir, [&] { return answer; });
  auto second = Server::open(loop, runtime_dir, [&] { return answer; });
  ASSERT_TRUE(test::succeeded(first));
  EXPECT_TRUE(ask(loop, runtime_dir) == std::vector<Json>(2, answer));
  first->reset();
  EXPECT_EQ(ask(loop, runtime_dir).size(), 1);
}

TEST(StatusSocketTest, NamesAMinionThatDoesNotAnswerOrIsOfAnotherVersion) {
  const test::TempDir directory;
  Loop loop;
  const auto server = Server::open(loop, directory.path(), [] {
    return Json::object({{"formatVersion", 2}});
  });
  const Json silent = ask_instances(directory.path(), 10ms).value().at(0);
  EXPECT_EQ(silent["pid"].integer(), getpid());
  EXPECT_TRUE(test::contains(render(decode_instance(silent)), "it has not answered in 10ms"));
  EXPECT_TRUE(test::contains(render(decode_instance(ask(loop, directory.path()).at(0))),
                             "of another version"));
}

TEST(ReportChannelTest, AReportOfAnySizeIsAHeartbeat) {
  for (const std::size_t size : {std::size_t{1} << 20, supervisor::kLongestReport}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    contract::DaemonReport report{.ready = true, .problems = {std::string(size, 'x')}};
    Result<contract::DaemonReport> received;
    Loop loop;
    const supervisor::ReportSender sender(loop, Fd(ends[0]), 1s,
                                          [&] { return encode(report).dump(); });
    const supervisor::ReportReceiver receiver(loop, Fd(ends[1]), [&](const auto& encoded) {
      received = encoded.decode();
      loop.stop();
    });
    loop.run();
    EXPECT_TRUE(size < supervisor::kLongestReport
                    ? received && encode(*received) == encode(report)
                    : !received && test::contains(received.error().message, "too large to show"));
  }
}

}  // namespace
}  // namespace minion::status
