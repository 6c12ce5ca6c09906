// Tells a pull that has stalled from one that waits its turn. No I/O.
//
// Docker downloads three layers at a time, for all its clients together, and says nothing about a
// layer while that is in the queue.
#pragma once

#include <set>
#include <string>

#include "common/base/json.h"
#include "common/base/time.h"

namespace minion::executor::docker::api {

class PullProgress {
 public:
  explicit PullProgress(TimePoint now) : last_heard_(now) {}

  // Takes a line of Docker's answer.
  void add(JsonView message, TimePoint now);

  // When to give up if nothing more is heard. `queue_moved` is when any pull last received bytes.
  TimePoint deadline(TimePoint queue_moved) const;
  std::string describe_stall() const;

 private:
  bool is_queued() const { return active_.empty() && !waiting_.empty(); }

  TimePoint last_heard_;
  std::set<std::string> active_;
  std::set<std::string> waiting_;
};

}  // namespace minion::executor::docker::api
