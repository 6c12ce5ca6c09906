// Writes one pod's status to the API server, and deletes the pod there when it has ended.
#pragma once

#include "common/kube/client.h"
#include "executor/pods/status/pending_writes.h"

namespace minion::executor {

class StatusWriter {
 public:
  using Wanted = PendingWrites::Wanted;

  // `warning` is shared by all pods. `on_progress` is called after each write.
  StatusWriter(kube::Client& client, log::ThrottledWarning& warning, Callback on_progress);

  void want(Wanted wanted);
  bool up_to_date() const { return writes_.next(wanted_) == Write::kNone; }

 private:
  using Write = PendingWrites::Write;

  Task<> catch_up();
  Task<Result<Json>> send(Write write);

  kube::Client& client_;
  log::ThrottledWarning& warning_;
  Callback on_progress_;
  Wanted wanted_;
  PendingWrites writes_;
  Wakeup newer_copy_;
  Job job_;
};

}  // namespace minion::executor
