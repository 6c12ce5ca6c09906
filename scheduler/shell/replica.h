// One process's scheduler. With --ha it acts only while it holds the Lease, and otherwise stands
// by.
#pragma once

#include "scheduler/shell/credential_watch.h"
#include "scheduler/shell/election.h"
#include "scheduler/shell/scheduler.h"

namespace minion::scheduler {

class Replica {
 public:
  // `on_end` is called once, after stop() or after a fatal error.
  Replica(Loop& loop, Options options, kube::Config config, ServingInfo serving,
          std::function<void(const Result<>&)> on_end);

  // The pods run on, and the next scheduler rebuilds what this one knew.
  void stop(Result<> outcome = {});

  // A sentence for each thing that is wrong now.
  std::vector<std::string> problems() const;
  // The same for what keeps the replica from being ready to lead.
  std::vector<std::string> obstacles() const;

  const CredentialWatch& credentials() const { return credentials_; }

  // Null unless it leads.
  const Scheduler* acting() const {
    return scheduler_ && scheduler_->leads() ? &*scheduler_ : nullptr;
  }
  // The HOST:PORT of the replica that leads, if one is known to.
  std::string leader() const;

  // Starts a reconciliation of all tasks. Returns false, and does nothing, unless it leads.
  bool reconcile();

 private:
  void begin();
  void step_down(const std::string& why);
  Task<> campaign();
  Task<> hand_over();

  Loop& loop_;
  const Options options_;
  const kube::Config config_;
  const ServingInfo serving_;
  CredentialWatch credentials_;
  std::function<void(const Result<>&)> on_end_;
  std::optional<Result<>> outcome_;
  std::optional<Election> election_;
  std::optional<Scheduler> scheduler_;
  Timer timer_;
  Job job_;
};

}  // namespace minion::scheduler
