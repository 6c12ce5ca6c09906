// How commands and standbys learn of the scheduler that leads, with or without --ha: the Lease
// kube-system/minion-leader.NAME, which it renews. It elects nobody.
#pragma once

#include "common/kube/client.h"
#include "common/mesos/ids.h"

namespace minion::scheduler {

struct Leader {
  std::string address;  // HOST:PORT
  // The one that it starts. Empty until it has heard from Mesos, and so acts.
  mesos::ExecutorId executor;
  std::string certificate;  // That of its port.
  std::string renewed;      // Only ever compared with another, since clocks differ.
};

std::string leader_lease_path(const std::string& scheduler_name);

// Nothing if no scheduler has led yet. One that is named may have ended since.
Task<Result<std::optional<Leader>>> read_leader_lease(kube::Client& client,
                                                      std::string scheduler_name);

class LeaderLease {
 public:
  LeaderLease(kube::Client& client, std::string scheduler_name, std::function<Leader()> describe);

  const std::string& problem() const { return trouble_.problem(); }

 private:
  Task<> keep_renewing();
  Task<Result<Json>> write(Leader leader);

  kube::Client& client_;
  std::string scheduler_name_;
  std::function<Leader()> describe_;
  log::Trouble trouble_{"saying which scheduler leads"};
  Job job_;
};

}  // namespace minion::scheduler
