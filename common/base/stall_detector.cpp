#include "common/base/stall_detector.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <system_error>
#include <thread>

#include "common/base/files.h"
#include "common/base/log.h"

namespace minion {

struct StallDetector::Watchdog {
  explicit Watchdog(Duration first) : first_warning(first), period(first / 2), tick(first / 4) {
    pthread_getcpuclockid(pthread_self(), &cpu_clock);
  }

  // It looks a little after each time at which the loop should have shown a sign of life.
  void run() {
    while (!stopped) {
      std::this_thread::sleep_until(next_multiple(period, Clock::now()) + period / 10);
      if (!alive) await_sign_of_life();
      alive = false;
    }
  }

  // This adds up ticks and reads no clock, so a stop of the whole process counts as one tick at
  // most.
  void await_sign_of_life() const {
    Duration computing{};
    Duration blocked{};
    Duration next_warning = first_warning;
    for (Duration used = cpu_time();;) {
      std::this_thread::sleep_for(tick);
      if (alive || stopped) return;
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
  const Duration period;
  const Duration tick;
  const std::string stat_path = fmt::format("/proc/self/task/{}/stat", gettid());
  clockid_t cpu_clock{};
  std::atomic<bool> alive = false;
  std::atomic<bool> stopped = false;
};

StallDetector::StallDetector(Loop& loop, Duration first_warning)
    : watchdog_(std::make_shared<Watchdog>(first_warning)), timer_(loop) {
  show_sign_of_life();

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

void StallDetector::show_sign_of_life() {
  watchdog_->alive = true;
  timer_.at_next(watchdog_->period, [this] { show_sign_of_life(); });
}

StallDetector::~StallDetector() {
  watchdog_->stopped = true;
}

}  // namespace minion
