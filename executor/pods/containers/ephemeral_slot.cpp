#include "executor/pods/containers/ephemeral_slot.h"

namespace minion::executor {

void EphemeralSlot::update(bool in_use, bool waiting) {
  if (permit_) {
    if (!in_use) permit_.reset();
  } else if (!in_use && !waiting) {
    waiting_.cancel();
  } else if (slots_.available()) {
    if (in_use) permit_.emplace(*slots_.try_acquire());
  } else if (!waiting_.running()) {
    waiting_ = Job(loop_, wait_for_slot());
  }
}

Task<> EphemeralSlot::wait_for_slot() {
  auto permit = co_await slots_.acquire();
  permit_.emplace(std::move(permit));
  on_acquired_();
}

}  // namespace minion::executor
