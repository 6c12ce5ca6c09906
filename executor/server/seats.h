// Shares out the memory for requests that are being served. A seat stands for about 200 KiB, the
// kernel's buffers included, which is what a stream holds when its reader has stopped.
#pragma once

#include <memory>

#include "executor/server/calls.h"

namespace minion::executor::server {

class Seats {
 public:
  static constexpr int kAll = 96;

  // They are given back when it is destroyed.
  using Ticket = std::shared_ptr<void>;

  Result<Ticket> take(int count) {
    if (taken_ + count > kAll) {
      return refusal(429, "the node serves as many streams as it can; close some, or try later");
    }
    taken_ += count;
    return Ticket(nullptr, [this, count](void* /*nothing*/) { taken_ -= count; });
  }

 private:
  int taken_ = 0;
};

}  // namespace minion::executor::server
