// One pod's claim on the node's room for an ephemeral container; see NodeContext.
#pragma once

#include "common/base/semaphore.h"

namespace minion::executor {

class EphemeralSlot {
 public:
  // `on_acquired` is called when a wait for the slot has ended.
  EphemeralSlot(Loop& loop, Semaphore& slots, Callback on_acquired)
      : loop_(loop), slots_(slots), on_acquired_(std::move(on_acquired)) {}

  bool is_ours_or_free() const { return permit_ || slots_.available(); }

  // Call it after each sync. The pod keeps the slot only while it is `in_use`. If it has a
  // container that is `waiting` and another pod has the slot, it queues for it.
  void update(bool in_use, bool waiting);

 private:
  Task<> wait_for_slot();

  Loop& loop_;
  Semaphore& slots_;
  Callback on_acquired_;
  std::optional<Semaphore::Permit> permit_;
  Job waiting_;
};

}  // namespace minion::executor
