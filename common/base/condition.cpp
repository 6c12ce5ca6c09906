#include "common/base/condition.h"

namespace minion {

Task<> Condition::wait() {
  // Takes the waiter off the list, also when the coroutine is cancelled.
  struct Entry {
    ~Entry() { waiters.erase(position); }
    std::list<Wakeup>& waiters;
    std::list<Wakeup>::iterator position;
  };
  const Entry entry{waiters_, waiters_.emplace(waiters_.end())};
  co_await entry.position->wait();
}

void Condition::notify_all() {
  for (Wakeup& waiter : waiters_) waiter.notify();
}

}  // namespace minion
