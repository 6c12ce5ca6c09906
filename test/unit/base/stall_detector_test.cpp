#include "common/base/stall_detector.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/base/files.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion {
namespace {

// Runs a loop in a process of its own, which the test may stop, and keeps its log.
class WatchedLoop : public testing::Test {
 protected:
  static constexpr Duration kLimit = 200ms;

  void start(const Callback& callback) {
    child_ = fork();
    if (child_ != 0) return;
    dup2(open_file(log_path_, O_WRONLY).value().get(), STDERR_FILENO);
    Loop loop;
    Timer timer(loop);
    timer.after(kLimit * 2, [&] {
      callback();
      timer.after(kLimit * 2, [&] { loop.stop(); });
    });
    const StallDetector stalls(loop, kLimit);
    loop.run();
    _exit(0);
  }

  std::string log() const { return read_file(log_path_).value(); }

  std::string log_at_exit() const {
    int status = -1;
    waitpid(child_, &status, 0);
    EXPECT_EQ(status, 0);
    return log();
  }

  // Without sleeping, unless `pause` says so.
  void await_log(std::string_view text, Duration pause) const {
    const TimePoint deadline = Clock::now() + 1min;
    while (log().find(text) == std::string::npos && Clock::now() < deadline) {
      std::this_thread::sleep_for(pause);
    }
  }

  test::TempDir directory_;
  std::string log_path_ = directory_.write("log", "");
  pid_t child_ = 0;
};

TEST_F(WatchedLoop, ABlockedLoopIsReportedWhileItLastsAndEachTimeThatDoubles) {
  start([this] { await_log("for 400ms", 100ms); });
  const std::string said = log_at_exit();
  EXPECT_TRUE(test::contains(said, "the event loop has been blocked for 200ms"));
  EXPECT_TRUE(test::contains(said, "the event loop has been blocked for 400ms"));
}

TEST_F(WatchedLoop, ALoopThatComputesIsReported) {
  start([this] { await_log("for 200ms", 0s); });
  EXPECT_TRUE(test::contains(log_at_exit(), "the event loop has been busy for 200ms"));
}

TEST_F(WatchedLoop, AStoppedProcessIsNoStall) {
  start([] { raise(SIGSTOP); });
  waitpid(child_, nullptr, WUNTRACED);
  std::this_thread::sleep_for(kLimit * 3);
  kill(child_, SIGCONT);
  EXPECT_EQ(log_at_exit(), "");
}

TEST_F(WatchedLoop, WaitingForACpuIsNoStall) {
  start([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    sched_setaffinity(0, sizeof one, &one);
    const auto spin = [until = Clock::now() + kLimit * 3] {
      while (Clock::now() < until) continue;
    };
    std::thread(spin).detach();
    const sched_param lowest{};
    sched_setscheduler(0, SCHED_IDLE, &lowest);
    spin();
  });
  EXPECT_EQ(log_at_exit(), "");
}

}  // namespace
}  // namespace minion
