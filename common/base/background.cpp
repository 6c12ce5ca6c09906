#include "common/base/background.h"

#include <sys/eventfd.h>

#include <atomic>
#include <system_error>
#include <thread>

namespace minion {
namespace {

struct BackgroundWork {
  Fd bell{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  Result<> result;
  std::atomic<bool> done = false;
};

Result<> start_thread(const std::shared_ptr<BackgroundWork>& state,
                      std::function<Result<>()> work) {
  if (!state->bell) return fail_errno("cannot make an eventfd");
  try {
    std::thread([state, work = std::move(work)] {
      state->result = work();
      state->done = true;
      ::eventfd_write(state->bell.get(), 1);
    }).detach();
    return {};
  } catch (const std::system_error& error) {
    return fail("cannot start a thread: {}", error.what());
  }
}

}  // namespace

Task<Result<>> Loop::run_on_thread(std::function<Result<>()> work) {
  const auto state = std::make_shared<BackgroundWork>();
  if (auto started = start_thread(state, std::move(work)); !started) co_return started;
  Wakeup rung;
  FdWatch watch(*this, state->bell.get());
  watch.on_readable([&rung] { rung.notify(); });
  while (!state->done) co_await rung.wait();
  co_return state->result;
}

}  // namespace minion
