#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "minion/status/instance.h"
#include "minion/status/screen.h"
#include "minion/status/socket.h"
#include "minion/supervisor/link.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::status {
namespace {

using supervisor::Role;
using supervisor::State;
using Sentences = std::vector<std::string>;

constexpr const char* kExecutorReport = R"({"problems":[], "node":"n1",
  "connections":{"mesos":{"state":"connected","address":"10.0.0.2:5051"},
                 "apiServer":{"state":"connected","address":"https://10.0.0.1:6443"},
                 "docker":{"state":"connected","address":"unix:///run/docker.sock"}},
  "cgroup":{"path":"/mesos/abc","version":"v2","driver":"systemd","contained":true,
            "memoryBytes":20971520,"memoryLimitBytes":134217728,"cpuSeconds":1.5,
            "cpuLimitMillicpu":500},
  "pods":[{"namespace":"default","name":"web","phase":"Running","ready":1,"containers":2,
           "restarts":3,"task":"pod.1","ip":"172.17.0.2",
           "ports":[{"protocol":"TCP","containerPort":80,"hostPort":31000}]}]})";
constexpr const char* kProxyReport = R"({"problems":[],"mode":"nftables","state":"serving",
  "serviceCount":1,"services":[{"namespace":"default","name":"web","address":"10.96.0.9:80",
                                "protocol":"TCP","backends":["10.0.0.2:31000"],"backendCount":3}]})";

class StatusTest : public testing::Test {
 protected:
  Process running(Role role, pid_t pid, const char* report) const {
    return {{.role = role,
             .backoff = Backoff(1s, 1s),
             .state = State::kRunning,
             .started_at = now_ - 90s,
             .heard_at = now_,
             .starts = 1},
            {.pid = pid, .report = report, .reported_at = now_}};
  }

  Json described() const { return describe(instance_, now_); }
  Sentences problems() const { return described()["problems"].strings(); }

  TimePoint now_ = TimePoint() + 100h;
  Instance instance_{.pid = 10,
                     .root_dir = "/sandbox",
                     .under_mesos = true,
                     .started_at = now_ - 26h,
                     .processes = {running(Role::kExecutor, 11, kExecutorReport),
                                   running(Role::kProxy, 12, kProxyReport)}};
  Process& executor_ = instance_.processes[0];
  Process& proxy_ = instance_.processes[1];
};

TEST_F(StatusTest, ShowsEverythingOnOneScreen) {
  EXPECT_EQ(render(described().set("version", "1.0")),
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
  executor_.observed.pid = 0;
  now_ += 3s;
  const Json instance = described();
  EXPECT_FALSE(instance["healthy"].boolean(true));
  EXPECT_FALSE(instance["processes"].items()[0]["pid"]);
  for (const char* part : {"UNHEALTHY", "default/web", "as the executor saw them 3s ago",
                           "the executor is down, and about to be restarted; it was killed by "
                           "SIGSEGV; see 'minion logs executor'"}) {
    EXPECT_TRUE(test::contains(render(instance), part));
  }
}

TEST_F(StatusTest, SaysThereAreNoPodsOnlyIfDockerDid) {
  executor_.observed.report = R"({"pods":[],"connections":{"docker":{"state":"connecting"}}})";
  EXPECT_TRUE(test::contains(render(described()), "Pods cannot be listed without Docker"));
  executor_.observed.report = R"({"pods":[],"connections":{"docker":{"state":"connected"}}})";
  EXPECT_TRUE(test::contains(render(described()), "No pods."));
}

TEST_F(StatusTest, GathersEachProblemOnce) {
  executor_.observed.report = R"({"problems":["Docker is away"],"connections":{
      "docker":{"state":"unavailable","problem":"Docker is away"},"mesos":{"state":"connecting"},
      "apiServer":{"state":"unused"}}})";
  proxy_.observed.log_problem = "the disk is full";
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
  executor_.observed.report =
      R"({"problems":["a\u001b[2J"],"node":"\u001b","pods":[{"name":"\u001b","reason":"\u001b"}]})";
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
  EXPECT_TRUE(test::contains(render(silent), "it has not answered in 10ms"));
  EXPECT_TRUE(test::contains(render(ask(loop, directory.path()).at(0)), "of another version"));
}

TEST(LinkTest, AReportOfAnySizeIsAHeartbeat) {
  for (const std::size_t size : {std::size_t{1} << 20, supervisor::kLongestReport}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    Json report = std::string(size, 'x');
    std::string received;
    Loop loop;
    const supervisor::ReportSender sender(loop, Fd(ends[0]), [&] { return report; });
    const supervisor::ReportReceiver receiver(loop, Fd(ends[1]), [&](std::string line) {
      received = std::move(line);
      loop.stop();
    });
    loop.run();
    EXPECT_TRUE(size < supervisor::kLongestReport
                    ? received == report.dump()
                    : received.find("too large to show") != std::string::npos);
  }
}

}  // namespace
}  // namespace minion::status
