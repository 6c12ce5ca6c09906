// The one event loop of a process: Asio, behind a header that is cheap to include.
//
// Callbacks run on the loop's thread, and never from inside the call that registered them.
// Destroying a Timer or a watch cancels its callback, even from inside that callback, so an object
// that owns one may capture `this`.
#pragma once

#include <sys/types.h>

#include <functional>
#include <initializer_list>
#include <memory>

#include "common/base/files.h"
#include "common/base/random.h"
#include "common/base/time.h"

namespace boost::asio {
class io_context;
}  // namespace boost::asio

namespace minion {

using Callback = std::function<void()>;

template <class T>
class Task;

// It is also the source of time and of chance, so a subclass can run real code in a simulation.
class Loop {
 public:
  Loop();
  virtual ~Loop();

  // Runs callbacks until stop() is called. It may be run again afterwards.
  virtual void run();
  virtual void stop();

  // Cannot be cancelled: whatever the callback captures must outlive it.
  virtual void post(Callback callback);

  virtual TimePoint now() const { return Clock::now(); }
  virtual WallTime wall_time() const { return WallClock::now(); }
  virtual Duration cpu_time() const;  // What the whole process has used.
  virtual Random make_random() { return Random::from_entropy(); }

  // What a Timer is made of. A callback may still come after it has been replaced or cancelled.
  class Alarm {
   public:
    virtual ~Alarm() = default;
    virtual void set(TimePoint deadline, Callback callback) = 0;
    virtual void cancel() = 0;
  };
  virtual std::unique_ptr<Alarm> make_alarm();

  // What in_background() is made of.
  virtual Task<Result<>> run_on_thread(std::function<Result<>()> work);

  boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

inline TimePoint next_multiple(Duration period, TimePoint after) {
  return after + period - after.time_since_epoch() % period;
}

class Timer {
 public:
  explicit Timer(Loop& loop);
  Timer(const Timer&) = delete;
  ~Timer();

  // Each calls back once, and replaces whatever was pending.
  void after(Duration delay, Callback callback) { at(loop_.now() + delay, std::move(callback)); }
  void at(TimePoint deadline, Callback callback);
  // At the clock's next multiple of `period`. To wake up is most of what an idle process costs, so
  // work that is repeated for ever shares its wake-ups this way.
  void at_next(Duration period, Callback callback) {
    at(next_multiple(period, loop_.now()), std::move(callback));
  }

  void cancel();
  bool pending() const;

 private:
  struct State;
  Loop& loop_;
  std::shared_ptr<State> state_;
};

// Waits on a pipe, socket or the like, which it does not own: destroy the watch before closing the
// descriptor. A descriptor has one watch at most. Callbacks may come when there is nothing to do,
// so the descriptor should be non-blocking.
class FdWatch {
 public:
  FdWatch(Loop& loop, int fd);
  FdWatch(const FdWatch&) = delete;
  ~FdWatch();

  // Each calls back for as long as the descriptor is ready, until it is given nullptr.
  void on_readable(Callback callback);
  void on_writable(Callback callback);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Blocks the signals, for good, and reads them in the loop. A child must unblock them before exec.
class SignalWatch {
 public:
  using Handler = std::function<void(int signal, pid_t sender)>;
  SignalWatch(Loop& loop, std::initializer_list<int> signals, Handler handler);

 private:
  Fd fd_;
  FdWatch watch_;
};

}  // namespace minion
