// Brings one pod's object in the API server into line: its status, and its deletion.
#pragma once

#include "common/kube/client.h"
#include "executor/api/pod_writes.h"

namespace minion::executor {

class PodRecord {
 public:
  using Wanted = PodWrites::Wanted;

  // `trouble` is shared by all pods. `on_progress` is called after each write.
  PodRecord(kube::Client& client, log::Trouble& trouble, Callback on_progress);

  void want(Wanted wanted);
  bool up_to_date() const { return writes_.next(wanted_) == Write::kNone; }

 private:
  using Write = PodWrites::Write;

  Task<> catch_up();
  Task<Result<Json>> send(Write write);

  kube::Client& client_;
  log::Trouble& trouble_;
  Callback on_progress_;
  Wanted wanted_;
  PodWrites writes_;
  Wakeup newer_copy_;
  Job job_;
};

}  // namespace minion::executor
