// A real supervisor, in a process of its own, over children that are shell scripts.
#include "minion/supervisor/supervisor.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/strings.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::supervisor {
namespace {

testing::AssertionResult eventually(const std::function<bool()>& condition) {
  const TimePoint deadline = Clock::now() + 60s;
  while (!condition()) {
    if (Clock::now() > deadline) return testing::AssertionFailure() << "it never came true";
    std::this_thread::sleep_for(5ms);
  }
  return testing::AssertionSuccess();
}

// The state, the parent's pid and so on; nothing for a process that is gone.
std::vector<std::string> process_fields(const std::string& pid) {
  const std::string stat = read_file("/proc/" + pid + "/stat").value_or("");
  return split(trim(stat.substr(stat.rfind(')') + 1)), ' ');
}

bool has_ended(const std::string& pid) {
  const auto fields = process_fields(pid);
  return fields.empty() || fields[0] == "Z";
}

class SupervisorTest : public testing::Test {
 protected:
  // The script runs in the root directory, after one heartbeat. `idle` waits for signals.
  void start(const std::string& script, const Timeouts& timeouts = {}) {
    const std::string text = "idle() { while :; do sleep 0.05; done; }; echo {} >&3; " + script;
    // A shell would never unblock the signals that a child starts with blocked.
    start_command({"/usr/bin/env", {"env", "--default-signal", "sh", "-c", text}}, timeouts);
  }

  void start_command(Command executor, const Timeouts& timeouts = {}) {
    std::fflush(nullptr);
    pid_ = fork();
    ASSERT_GE(pid_, 0);
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (chdir(root_.path().c_str()) != 0 || !std::freopen("messages", "w", stderr)) _exit(99);
    Loop loop;
    auto supervisor = Supervisor::open(
        loop, {.root_dir = root_.path(), .executor = std::move(executor), .timeouts = timeouts},
        [](Supervisor::Milestone reached) {
          if (reached == Supervisor::Milestone::kReady) log::info("announced as ready");
        });
    const int code = supervisor ? (*supervisor)->run() : 99;
    supervisor->reset();
    _exit(code);
  }

  ~SupervisorTest() override {
    if (pid_ <= 0) return;
    signal(SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  void signal(int number) const { kill(pid_, number); }

  int exit_code() {
    int status = 0;
    if (!eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; })) return -1;
    pid_ = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::string file(std::string_view name) const { return read_file(root_.path(name)).value_or(""); }

  // Waits until the file has that many.
  std::vector<std::string> lines(std::string_view name, std::size_t count) const {
    std::vector<std::string> found;
    EXPECT_TRUE(eventually([&] { return (found = split(trim(file(name)), '\n')).size() >= count; }))
        << name << " holds: " << file(name) << "\nThe supervisor said: " << file("messages");
    found.resize(count);
    return found;
  }

  test::TempDir root_;
  pid_t pid_ = 0;
};

TEST_F(SupervisorTest, KeepsBothStreamsOfEveryRunInOrder) {
  start("echo out; echo err >&2; [ -e again ] && printf end && exit 0; touch again; exit 3");
  EXPECT_EQ(exit_code(), 0);
  EXPECT_EQ(file("executor.log"), "out\nerr\nout\nerr\nend");
  EXPECT_TRUE(test::contains(file("messages"), "executor exited with code 3: err; restarting it"));
}

TEST_F(SupervisorTest, IsReadyOnlyWhenTheExecutorSaysSo) {
  const auto announces = [&](const std::string& line) {
    // The zeros overfill the socket, so the child exits only after its line has been read.
    start(fmt::format("echo '{}' >&3; head -c 1000000 /dev/zero >&3; exit 0", line));
    EXPECT_EQ(exit_code(), 0);
    return file("messages").find("announced as ready") != std::string::npos;
  };
  EXPECT_FALSE(announces("not JSON"));
  EXPECT_FALSE(announces(R"({"ready":true})"));
  EXPECT_FALSE(announces(encode(contract::DaemonReport{.ready = false}).dump()));
  EXPECT_TRUE(announces(encode(contract::DaemonReport{.ready = true}).dump()));
}

TEST_F(SupervisorTest, PassesOnWhyTheExecutorCannotRun) {
  start("echo 'no such kubeconfig'; exit 78");
  EXPECT_EQ(exit_code(), kExitMisconfigured);
  EXPECT_TRUE(test::contains(file("messages"), "the executor cannot run: no such kubeconfig"));
}

TEST_F(SupervisorTest, GivesUpOnAProgramThatIsMissing) {
  start_command({"/no/such/program", {"program"}}, {.longest_executor_delay = 1ms});
  EXPECT_EQ(exit_code(), kExitFailure);
  EXPECT_TRUE(test::contains(file("messages"), "code 127: cannot run /no/such/program"));
}

TEST_F(SupervisorTest, AdoptsAndReapsOrphansThatEndTogether) {
  start("(for i in $(seq 100); do sleep 600 & echo $! >> orphans; done); echo > left; idle");
  const auto orphans = lines("orphans", 100);
  ASSERT_TRUE(eventually([&] { return path_exists(root_.path("left")); }));
  for (const auto& orphan : orphans) ASSERT_EQ(process_fields(orphan).at(1), std::to_string(pid_));

  // While it is stopped, all their signals merge into one.
  signal(SIGSTOP);
  for (const auto& orphan : orphans) kill(std::stoi(orphan), SIGKILL);
  for (const auto& orphan : orphans) ASSERT_TRUE(eventually([&] { return has_ended(orphan); }));
  signal(SIGCONT);
  for (const auto& orphan : orphans) {
    ASSERT_TRUE(eventually([&] { return process_fields(orphan).empty(); }));
  }
}

TEST_F(SupervisorTest, SendsTheGroupTermAndThenKill) {
  start(R"(
      (trap 'echo grandchild >> told' TERM; echo up >> ready; idle) &
      trap 'echo child >> told' TERM; echo $$ >> pids; echo $! >> pids; echo up >> ready; idle)",
        Timeouts().under_mesos(3s));
  lines("ready", 2);
  signal(SIGTERM);
  EXPECT_EQ(exit_code(), kExitFailure);
  EXPECT_EQ(split(trim(file("told")), '\n').size(), 2);
  for (const auto& pid : lines("pids", 2)) EXPECT_TRUE(eventually([&] { return has_ended(pid); }));
  EXPECT_TRUE(test::contains(file("messages"), "killing the executor, which has not stopped"));
}

TEST_F(SupervisorTest, ForwardsSignals) {
  start("for s in HUP USR1 USR2; do trap \"echo $s\" $s; done; trap 'exit 0' TERM; echo up; idle");
  std::size_t count = 0;
  for (const int number : {SIGHUP, SIGUSR1, SIGUSR2}) {
    lines("executor.log", ++count);
    signal(number);
  }
  EXPECT_EQ(join(lines("executor.log", 4), " "), "up HUP USR1 USR2");
  signal(SIGINT);
  EXPECT_EQ(exit_code(), 0);
}

TEST_F(SupervisorTest, KillsWhatADeadChildLeftInItsGroup) {
  start("[ -e left ] && idle; sleep 600 & echo $! > left; exit 1");
  const std::string left = lines("left", 1).front();
  EXPECT_TRUE(eventually([&] { return process_fields(left).empty(); }));
}

TEST_F(SupervisorTest, TakesItsChildWithItWhenKilled) {
  start("echo $$ > child; idle");
  const std::string child = lines("child", 1).front();
  signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return has_ended(child); }));
}

TEST_F(SupervisorTest, IsNotHeldUpByAStrayThatFloodsItsPipes) {
  start(R"(
      [ -e strays ] && exit 0
      touch strays
      for fd in 1 3; do setsid sh -c "echo \$\$ >> strays; exec timeout 90 yes >&$fd" & done
      until [ $(wc -l < strays) = 2 ]; do sleep 0.01; done; exit 1)");
  EXPECT_EQ(exit_code(), 0);
  for (const auto& pid : lines("strays", 2)) {
    EXPECT_TRUE(eventually([&] { return has_ended(pid); }));
  }
}

TEST_F(SupervisorTest, ReplacesAChildThatClosedItsPipesAndHangs) {
  start("[ -e again ] && exit 0; touch again; exec >&- 2>&- 3>&-; idle",
        {.heartbeat_timeout = 2500ms});
  EXPECT_EQ(exit_code(), 0);
  EXPECT_TRUE(test::contains(file("messages"), "stopped sending heartbeats and was killed"));
}

TEST_F(SupervisorTest, LeaksNothingOverManyRestarts) {
  start("ls /proc/$PPID/fd | wc -l >> counts; ls /proc/self/fd | xargs >> own; exit 1",
        {.longest_executor_delay = 1ms});
  const auto counts = lines("counts", 100);
  // The child's end of the link may still be open in the supervisor when the child looks.
  EXPECT_LE(std::stoi(counts.back()), std::stoi(counts.front()) + 1);
  EXPECT_EQ(lines("own", 99).back(), "0 1 2 3 4");
  EXPECT_LT(split(file("messages"), '\n').size(), 20);
}

}  // namespace
}  // namespace minion::supervisor
