// Coroutines on the loop, for I/O that takes several steps.
//
// A Task does nothing until it is awaited, or handed to a Job. Destroying a Job cancels it: the
// coroutines' locals are destroyed at the point where they wait, and with them the requests and
// timers that they own. So an object may use `this` in the Jobs that it owns; declare them last.
//
// docs/architecture.md lists the rules that keep coroutines safe. These two are easiest to break:
//   - A coroutine takes its parameters by value, unless they outlive it for certain. A lambda that
//     captures is never a coroutine.
//   - g++ 12 destroys some temporaries in a co_await expression twice. Write no lambda, braced
//     initialiser or ?: inside one: name the value first, and co_await in a statement of its own.
#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "common/base/loop.h"

namespace minion {

template <class T = void>
class Task;

namespace detail {

struct JobState;

// Resumes the coroutine from the loop, unless its job is cancelled first.
void schedule(JobState& job, std::coroutine_handle<> coroutine);

struct PromiseBase {
  struct ResumeCaller : std::suspend_always {
    std::coroutine_handle<> await_suspend(std::coroutine_handle<> /*self*/) const noexcept {
      return caller;
    }
    std::coroutine_handle<> caller;
  };

  static std::suspend_always initial_suspend() { return {}; }
  ResumeCaller final_suspend() const noexcept { return {{}, caller}; }
  static void unhandled_exception() { std::terminate(); }

  JobState* job = nullptr;
  std::coroutine_handle<> caller = std::noop_coroutine();
};

template <class T>
struct Promise : PromiseBase {
  Task<T> get_return_object() { return Task<T>(*this); }
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }
  std::optional<T> value;
};

template <>
struct Promise<void> : PromiseBase {
  Task<> get_return_object();
  void return_void() {}
  void take() {}
};

}  // namespace detail

template <class T>
class [[nodiscard]] Task {
 public:
  using promise_type = detail::Promise<T>;

  explicit Task(promise_type& promise) : handle_(Handle::from_promise(promise)) {}
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return false; }
  template <class CallerPromise>
  std::coroutine_handle<> await_suspend(std::coroutine_handle<CallerPromise> caller) {
    handle_.promise().job = caller.promise().job;
    handle_.promise().caller = caller;
    return handle_;
  }
  T await_resume() { return handle_.promise().take(); }

 private:
  friend class Job;
  friend struct detail::JobState;
  using Handle = std::coroutine_handle<promise_type>;
  Handle handle_;
};

// Owns a Task, which starts on the next turn of the loop. A job that destroys its own Job runs on
// until it next waits.
class [[nodiscard]] Job {
 public:
  Job() = default;
  Job(Loop& loop, Task<> task);
  Job(Job&& other) noexcept = default;
  Job& operator=(Job&& other) noexcept;
  ~Job() { cancel(); }

  bool running() const;
  void cancel();

 private:
  std::shared_ptr<detail::JobState> state_;
};

// Joins callbacks to a coroutine. One coroutine at a time may `co_await wakeup.wait()`, which ends
// after the next notify(), or at once if there has been one since the last wait.
class Wakeup {
 public:
  Wakeup() = default;
  Wakeup(const Wakeup&) = delete;
  ~Wakeup();

  void notify();

  class [[nodiscard]] Wait {
   public:
    explicit Wait(Wakeup& wakeup) : wakeup_(&wakeup) {}
    Wait(const Wait&) = delete;
    ~Wait();

    bool await_ready() { return std::exchange(wakeup_->notified_, false); }
    template <class CallerPromise>
    void await_suspend(std::coroutine_handle<CallerPromise> caller) {
      invariant(wakeup_->wait_ == nullptr, "a Wakeup has one waiter at most");
      wakeup_->wait_ = this;
      job_ = caller.promise().job;
      caller_ = caller;
    }
    void await_resume() {}

   private:
    friend class Wakeup;
    Wakeup* wakeup_;
    detail::JobState* job_ = nullptr;  // Set while the caller is suspended and not yet notified.
    std::coroutine_handle<> caller_;
  };
  Wait wait() { return Wait(*this); }

  // The same, but it also ends after `longest`.
  Task<> wait_at_most(Loop& loop, Duration longest);

 private:
  bool notified_ = false;
  Wait* wait_ = nullptr;
};

Task<> sleep(Loop& loop, Duration duration);

namespace detail {
template <class T>
Task<> store_and_stop(Loop& loop, Task<T> task, std::optional<T>& result) {
  T value = co_await task;
  result.emplace(std::move(value));
  loop.stop();
}
}  // namespace detail

// Runs the loop until the task ends. For commands and tests, which have nothing else to do.
template <class T>
T run_until_done(Loop& loop, Task<T> task) {
  std::optional<T> result;
  const Job job(loop, detail::store_and_stop(loop, std::move(task), result));
  while (!result) loop.run();
  return std::move(*result);
}

}  // namespace minion
