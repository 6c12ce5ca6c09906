// Election among a scheduler's replicas, by a Lease in kube-system.
//
// No clock is compared with another machine's. A standby takes a Lease that it has seen unchanged
// for 15 s, and the leader steps down 10 s after it sent the last renewal that succeeded.
#pragma once

#include "common/kube/client.h"
#include "common/mesos/ids.h"

namespace minion::scheduler {

constexpr auto kElectionLeaseDuration = 15s;

std::string election_path(std::string_view lease);

class Election {
 public:
  struct Contender {
    std::string lease;
    std::string identity;  // Unique to this process.
    mesos::ExecutorId executor;
  };

  // `on_lost` is called when this replica no longer leads. It must stop the scheduler at once.
  Election(Loop& loop, const kube::Config& config, Contender contender,
           std::function<void(const std::string& why)> on_lost);

  // Returns when this replica leads. It then renews the Lease until `on_lost` is called or it
  // resigns.
  Task<> win();

  // Lets a standby take over at once. Call it only after the scheduler has stopped.
  Task<> resign();

  // The identity of the other replica that leads, if one does.
  const std::string& other_leader() const { return known_leader_; }

  const std::string& problem() const { return warning_.problem(); }

 private:
  Task<Result<bool>> try_to_take();
  Task<Result<>> write(Json lease);
  Task<> keep_renewing();
  void lose(const std::string& why);
  void note_leader(JsonView lease);
  std::string path() const;

  kube::Client client_;
  Contender contender_;
  std::function<void(const std::string&)> on_lost_;
  log::ThrottledWarning warning_{"the election"};
  Json lease_;  // As last read or written.
  TimePoint unchanged_since_;
  std::string known_leader_;  // Empty unless another replica leads.
  Timer expiry_;
  Job renewal_;
};

}  // namespace minion::scheduler
