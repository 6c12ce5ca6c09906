#include "common/base/task.h"

namespace minion {

struct detail::JobState : std::enable_shared_from_this<JobState> {
  JobState(Loop& job_loop, Task<> job_task) : loop(job_loop), task(std::move(job_task)) {}

  void resume(std::coroutine_handle<> coroutine) {
    if (cancelled) return;
    on_stack = true;
    coroutine.resume();
    on_stack = false;
    if (cancelled || task->handle_.done()) end();
  }

  void end() {
    cancelled = true;
    if (!on_stack) task.reset();
  }

  Loop& loop;
  std::optional<Task<>> task;
  bool on_stack = false;
  bool cancelled = false;
};

void detail::schedule(JobState& job, std::coroutine_handle<> coroutine) {
  job.loop.post([state = job.shared_from_this(), coroutine] { state->resume(coroutine); });
}

Task<> detail::Promise<void>::get_return_object() {
  return Task<>(*this);
}

Job::Job(Loop& loop, Task<> task)
    : state_(std::make_shared<detail::JobState>(loop, std::move(task))) {
  state_->task->handle_.promise().job = state_.get();
  detail::schedule(*state_, state_->task->handle_);
}

Job& Job::operator=(Job&& other) noexcept {
  if (this != &other) {
    cancel();
    state_ = std::move(other.state_);
  }
  return *this;
}

bool Job::running() const {
  return state_ && !state_->cancelled;
}

void Job::cancel() {
  if (const auto state = std::move(state_)) state->end();
}

Wakeup::~Wakeup() {
  if (wait_ != nullptr) wait_->job_ = nullptr;
}

void Wakeup::notify() {
  Wait* const wait = std::exchange(wait_, nullptr);
  notified_ = wait == nullptr;
  if (wait != nullptr) detail::schedule(*std::exchange(wait->job_, nullptr), wait->caller_);
}

Wakeup::Wait::~Wait() {
  if (job_ != nullptr) wakeup_->wait_ = nullptr;
}

Task<> Wakeup::wait_at_most(Loop& loop, Duration longest) {
  Timer timer(loop);
  timer.after(longest, [this] { notify(); });
  co_await wait();
}

Task<> sleep(Loop& loop, Duration duration) {
  Wakeup never;
  co_await never.wait_at_most(loop, duration);
}

}  // namespace minion
