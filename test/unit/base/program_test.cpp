#include "common/base/program.h"

#include <csignal>

#include "common/base/strings.h"
#include "common/base/within.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion {
namespace {

class Program : public testing::Test {
 protected:
  // The script has the test's directory as $0.
  Result<> run(const std::string& script) {
    auto running = run_program(loop_, {"sh", "-c", script, directory_.path("")}, "input\n");
    return run_until_done(loop_, within(loop_, 20s, std::move(running)))
        .value_or(fail("cancelled"));
  }

  pid_t noted_pid() const {
    const std::string text = read_file(directory_.path("pid")).value_or("");
    return static_cast<pid_t>(parse_integer(trim(text)).value_or(0));
  }

  Loop loop_;
  test::TempDir directory_;
};

TEST_F(Program, AFailureHasTheFirstLineOfOutputOrTheSignal) {
  EXPECT_TRUE(test::succeeded(run("echo fine")));
  EXPECT_EQ(run("cat >&2; echo more; exit 1").error().message, "sh failed: input");
  EXPECT_TRUE(test::failed_with(run("kill -9 $$"), "ended by signal 9"));
  EXPECT_TRUE(test::failed_with(run("yes | head -c 1000000; exit 1"), "sh failed: y"));
}

TEST_F(Program, ItHasEndedThoughAChildKeepsItsOutputOpen) {
  EXPECT_TRUE(
      test::failed_with(run("sleep 60 & echo $! >$0/pid; echo no; exit 1"), "sh failed: no"));
  ASSERT_GT(noted_pid(), 0);
  EXPECT_EQ(kill(noted_pid(), SIGKILL), 0);
}

TEST_F(Program, TheLoopGoesOnAfterItHasClosedItsOutput) {
  // Only the loop can make the file for which the program waits.
  Timer timer(loop_);
  Callback release = [&] {
    if (noted_pid() == 0) return timer.after(10ms, release);
    directory_.write("go", "");
  };
  release();
  EXPECT_TRUE(
      test::succeeded(run("exec >&- 2>&-; sleep 0.1; echo $$ >$0/pid; "
                          "timeout 20 sh -c \"until [ -e $0/go ]; do sleep 0.01; done\"")));
}

TEST_F(Program, ItInheritsNoBlockedSignalAndNoDescriptor) {
  sigset_t blocked;
  sigset_t before;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGUSR1);
  sigprocmask(SIG_BLOCK, &blocked, &before);
  const auto mask = run_until_done(
      loop_, run_to_exit(loop_, {.command = {"grep", "-o", "^SigBlk.*", "/proc/self/status"}}));
  sigprocmask(SIG_SETMASK, &before, nullptr);
  EXPECT_TRUE(test::contains(mask.value().first_line, "0000000000000000"));
  // Only standard input is the file of input, so the descriptor that it came from is closed.
  EXPECT_TRUE(test::failed_with(run("ls -l /proc/$$/fd | grep -c 'memfd:program'; exit 1"), ": 1"));
}

TEST_F(Program, ItCanHaveNoEnvironmentAndADeadline) {
  const auto bare = run_until_done(
      loop_, run_to_exit(loop_, {.command = {"env"}, .inherits_environment = false}));
  EXPECT_EQ(bare.value().first_line, "");
  EXPECT_TRUE(test::failed_with(
      run_until_done(loop_, run_to_exit(loop_, {.command = {"sleep", "60"}, .timeout = 10ms})),
      "did not end within 10ms"));
}

TEST_F(Program, OnlyTheStartOfItsOutputIsKeptAnywhere) {
  const Invocation flooding{
      .command = {"sh", "-c", "head -c 3000000 /dev/zero; test -p /dev/stdout && echo piped >&2"},
      .keeps_output = true};
  const ProgramExit exit = run_until_done(loop_, run_to_exit(loop_, flooding)).value();
  EXPECT_EQ(exit.output.size(), 1U << 20);
  EXPECT_EQ(exit.first_line, "piped");
}

TEST_F(Program, OneThatCannotStartIsAnError) {
  EXPECT_TRUE(run_until_done(loop_, run_program(loop_, {"no-such"})).error().is_errno(ENOENT));
  EXPECT_TRUE(run_until_done(loop_, run_program(loop_, {"/dev/null"})).error().is_errno(EACCES));
}

Task<> flood(Loop& loop, std::string directory) {
  auto running = run_program(loop, {"sh", "-c", "echo $$ >$0/pid; exec yes", directory});
  (void)co_await running;
}

TEST_F(Program, CancellingKillsAndReapsIt) {
  const auto run_loop_until = [this](const std::function<bool()>& condition) {
    Timer timer(loop_);
    for (const TimePoint end = Clock::now() + 20s; !condition() && Clock::now() < end;) {
      timer.after(5ms, [this] { loop_.stop(); });
      loop_.run();
    }
    return condition();
  };
  Job job(loop_, flood(loop_, directory_.path("")));
  ASSERT_TRUE(run_loop_until([this] { return noted_pid() > 0; }));
  job.cancel();
  EXPECT_TRUE(run_loop_until([this] { return kill(noted_pid(), 0) != 0; }));
}

}  // namespace
}  // namespace minion
