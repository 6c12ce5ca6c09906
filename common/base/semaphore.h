#pragma once

#include <list>
#include <optional>

#include "common/base/task.h"

namespace minion {

// Lets a fixed number of coroutines in at once, in the order in which they came. With one permit it
// is a lock. It must outlive its permits, and the coroutines that wait for one.
//
//   const auto permit = co_await semaphore.acquire();
class Semaphore {
 public:
  // Destroying it lets the next coroutine in.
  class [[nodiscard]] Permit {
   public:
    Permit(Permit&& other) noexcept
        : owner_(std::exchange(other.owner_, nullptr)), place_(other.place_) {}
    ~Permit();

   private:
    friend class Semaphore;
    explicit Permit(Semaphore& owner);

    Semaphore* owner_;
    std::list<Wakeup>::iterator place_;
  };

  explicit Semaphore(std::size_t permits) : permits_(permits) {}
  Semaphore(const Semaphore&) = delete;

  // A coroutine that is cancelled while it waits loses its place, and holds nobody up.
  Task<Permit> acquire();
  std::optional<Permit> try_acquire();

  bool available() const { return queue_.size() < permits_; }

 private:
  std::size_t permits_;
  std::list<Wakeup> queue_;  // The first `permits_` hold a permit, and the others wait for one.
};

}  // namespace minion
