#include "common/base/stall_detector.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <system_error>
#include <thread>

#include "common/base/log.h"

namespace minion {

struct StallDetector::Watchdog {
  explicit Watchdog(Duration first) : first_warning(first), tick(first / 4) {
    pthread_getcpuclockid(pthread_self(), &cpu_clock);
  }

  void run() {
    while (!stopped) {
      answered = false;
      eventfd_write(question.get(), 1);
      await_answer();
    }
  }

  // This adds up ticks and reads no clock, so a stop of the whole process counts as one tick at
  // most.
  void await_answer() const {
    Duration computing{};
    Duration blocked{};
    Duration next_warning = first_warning;
    for (Duration used = cpu_time();;) {
      std::this_thread::sleep_for(tick);
      if (answered || stopped) return;
      const Duration before = std::exchange(used, cpu_time());
      computing += used - before;
      // A tick in which the thread both ran and waited for the disk does not count. Many short
      // waits, such as page faults, only show that the machine is busy.
      const char state = thread_state();
      if (state == 'S' || (state == 'D' && used == before)) blocked += tick - (used - before);
      if (computing + blocked < next_warning) continue;
      log::warning("the event loop has been {} for {}", blocked > computing ? "blocked" : "busy",
                   format_duration(next_warning));
      next_warning *= 2;
    }
  }

  Duration cpu_time() const {
    timespec time{};
    clock_gettime(cpu_clock, &time);
    return time.tv_sec * 1s + Duration(time.tv_nsec);
  }

  // The letter that ps shows. It follows the program's name, which may hold any character.
  char thread_state() const {
    const std::string stat = read_file(stat_path, kibibytes(4)).value_or("");
    const std::size_t name_end = stat.rfind(") ");
    return name_end == std::string::npos ? '?' : stat[name_end + 2];
  }

  const Duration first_warning;
  const Duration tick;
  const std::string stat_path = fmt::format("/proc/self/task/{}/stat", gettid());
  clockid_t cpu_clock{};
  const Fd question{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> answered = false;
  std::atomic<bool> stopped = false;
};

StallDetector::StallDetector(Loop& loop, Duration first_warning)
    : watchdog_(std::make_shared<Watchdog>(first_warning)) {
  if (!watchdog_->question) {
    log::warning("{}", fail_errno("cannot watch the event loop for stalls").value().message);
    return;
  }
  watch_.emplace(loop, watchdog_->question.get());
  watch_->on_readable([this] {
    eventfd_t count = 0;
    if (eventfd_read(watchdog_->question.get(), &count) == 0) watchdog_->answered = true;
  });

  // The thread inherits this mask, so that it takes no signal that is meant for a SignalWatch.
  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &usual);
  try {
    // It is never joined, since it may itself be blocked on the log.
    std::thread([watchdog = watchdog_] { watchdog->run(); }).detach();
  } catch (const std::system_error& error) {
    log::warning("cannot watch the event loop for stalls: {}", error.what());
  }
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
}

StallDetector::~StallDetector() {
  watchdog_->stopped = true;
}

}  // namespace minion
