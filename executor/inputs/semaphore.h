#pragma once

#include <list>

#include "common/base/task.h"

namespace minion::executor {

// Lets so many coroutines in at once, in the order in which they came. It must outlive its tickets.
class Semaphore {
 public:
  explicit Semaphore(std::size_t width) : width_(width) {}
  Semaphore(const Semaphore&) = delete;

  // A place in the queue, which is given up when it is destroyed.
  class Ticket {
   public:
    explicit Ticket(Semaphore& owner)
        : owner_(owner), place_(owner.queue_.insert(owner.queue_.end(), &admitted_)) {
      if (owner.queue_.size() <= owner.width_) admitted_.notify();
    }
    Ticket(const Ticket&) = delete;
    ~Ticket() {
      owner_.queue_.erase(place_);
      if (owner_.queue_.size() < owner_.width_) return;
      (*std::next(owner_.queue_.begin(), static_cast<std::ptrdiff_t>(owner_.width_) - 1))->notify();
    }

    // It is awaited once.
    Wakeup::Wait admission() { return admitted_.wait(); }

   private:
    Semaphore& owner_;
    Wakeup admitted_;
    std::list<Wakeup*>::iterator place_;
  };

 private:
  std::size_t width_;
  std::list<Wakeup*> queue_;  // The first `width_` are in.
};

}  // namespace minion::executor
