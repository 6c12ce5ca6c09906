#include "common/base/loop.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <utility>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace minion {

namespace asio = boost::asio;
using Descriptor = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

Loop::Loop() : context_(std::make_unique<asio::io_context>(1)) {}
Loop::~Loop() = default;

void Loop::run() {
  const auto keep_running = asio::make_work_guard(*context_);
  context_->run();
  context_->restart();
}

void Loop::stop() {
  context_->stop();
}

void Loop::post(Callback callback) {
  asio::post(*context_, std::move(callback));
}

Duration Loop::cpu_time() const {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return used.tv_sec * 1s + Duration(used.tv_nsec);
}

namespace {

class AsioAlarm : public Loop::Alarm {
 public:
  explicit AsioAlarm(asio::io_context& context) : timer_(context) {}

  void set(TimePoint deadline, Callback callback) override {
    timer_.expires_at(deadline);
    timer_.async_wait([callback = std::move(callback)](auto /*error*/) { callback(); });
  }
  void cancel() override { timer_.cancel(); }

 private:
  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>
      timer_;
};

}  // namespace

std::unique_ptr<Loop::Alarm> Loop::make_alarm() {
  return std::make_unique<AsioAlarm>(*context_);
}

struct Timer::State {
  std::unique_ptr<Loop::Alarm> alarm;
  Callback callback;
  // Asio cannot cancel a wait that has completed and is queued, so each wait has a number.
  std::uint64_t current_wait = 0;
};

Timer::Timer(Loop& loop) : loop_(loop), state_(std::make_shared<State>()) {
  state_->alarm = loop.make_alarm();
}

Timer::~Timer() {
  cancel();
}

void Timer::at(TimePoint deadline, Callback callback) {
  state_->callback = std::move(callback);
  state_->alarm->set(deadline, [state = state_, wait = ++state_->current_wait] {
    if (wait == state->current_wait) std::exchange(state->callback, nullptr)();
  });
}

void Timer::cancel() {
  ++state_->current_wait;
  state_->alarm->cancel();
  state_->callback = nullptr;
}

bool Timer::pending() const {
  return state_->callback != nullptr;
}

struct FdWatch::State : std::enable_shared_from_this<State> {
  struct Direction {
    Descriptor::wait_type type;
    // Shared, so that a callback lives through a call in which it replaces itself.
    std::shared_ptr<Callback> callback;
    bool waiting = false;
  };

  State(asio::io_context& context, int fd) : descriptor(context, fd) {}

  void set(Direction& direction, Callback callback) {
    direction.callback = callback ? std::make_shared<Callback>(std::move(callback)) : nullptr;
    wait(direction);
  }

  void wait(Direction& direction) {
    if (!direction.callback || direction.waiting) return;
    direction.waiting = true;
    descriptor.async_wait(direction.type, [self = shared_from_this(), &direction](auto /*error*/) {
      direction.waiting = false;
      if (const auto callback = direction.callback) (*callback)();
      self->wait(direction);
    });
  }

  Descriptor descriptor;
  Direction reading{Descriptor::wait_read};
  Direction writing{Descriptor::wait_write};
};

FdWatch::FdWatch(Loop& loop, int fd) : state_(std::make_shared<State>(loop.context(), fd)) {}

FdWatch::~FdWatch() {
  state_->reading.callback = nullptr;
  state_->writing.callback = nullptr;
  state_->descriptor.release();
}

void FdWatch::on_readable(Callback callback) {
  state_->set(state_->reading, std::move(callback));
}

void FdWatch::on_writable(Callback callback) {
  state_->set(state_->writing, std::move(callback));
}

namespace {

Fd open_signals(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  Fd fd(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  invariant(static_cast<bool>(fd), "a starting process can open a signalfd");
  return fd;
}

}  // namespace

SignalWatch::SignalWatch(Loop& loop, std::initializer_list<int> signals, Handler handler)
    : fd_(open_signals(signals)), watch_(loop, fd_.get()) {
  watch_.on_readable([fd = fd_.get(), handler = std::move(handler)] {
    signalfd_siginfo signal{};
    if (read(fd, &signal, sizeof signal) == sizeof signal) {
      handler(static_cast<int>(signal.ssi_signo), static_cast<pid_t>(signal.ssi_pid));
    }
  });
}

}  // namespace minion
