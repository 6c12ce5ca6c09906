// The Lease kube-system/minion-leader.NAME, through which commands find the scheduler that leads,
// with or without --ha. The leader renews it. It plays no part in the election.
#pragma once

#include "common/kube/client.h"
#include "common/mesos/ids.h"

namespace minion::scheduler {

struct Leader {
  std::string address;  // HOST:PORT
  // The executor that it starts. Empty until it has heard enough from Mesos to act.
  mesos::ExecutorId executor;
  std::string certificate;  // The certificate of its port.
  std::string renewed;      // Only compared with another such value, since clocks differ.
};

std::string leader_lease_path(const std::string& scheduler_name);

// Returns nothing if no scheduler has led yet. The one that it names may have ended since.
Task<Result<std::optional<Leader>>> read_leader_lease(kube::Client& client,
                                                      std::string scheduler_name);

class LeaderLease {
 public:
  LeaderLease(kube::Client& client, std::string scheduler_name, std::function<Leader()> describe);

  const std::string& problem() const { return warning_.problem(); }

 private:
  Task<> keep_renewing();
  Task<Result<Json>> write(Leader leader);

  kube::Client& client_;
  std::string scheduler_name_;
  std::function<Leader()> describe_;
  log::ThrottledWarning warning_{"saying which scheduler leads"};
  Job job_;
};

}  // namespace minion::scheduler
