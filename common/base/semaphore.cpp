#include "common/base/semaphore.h"

namespace minion {

Semaphore::Permit::Permit(Semaphore& owner)
    : owner_(&owner), place_(owner.queue_.emplace(owner.queue_.end())) {}

Semaphore::Permit::~Permit() {
  if (owner_ == nullptr) return;
  std::list<Wakeup>& queue = owner_->queue_;
  queue.erase(place_);
  if (owner_->available()) return;
  // If a waiter has left, this one holds its permit already, and the notice does nothing.
  std::next(queue.begin(), static_cast<std::ptrdiff_t>(owner_->permits_) - 1)->notify();
}

Task<Semaphore::Permit> Semaphore::acquire() {
  const bool must_wait = !available();
  Permit permit(*this);
  if (must_wait) co_await permit.place_->wait();
  co_return std::move(permit);
}

std::optional<Semaphore::Permit> Semaphore::try_acquire() {
  if (!available()) return std::nullopt;
  return Permit(*this);
}

}  // namespace minion
