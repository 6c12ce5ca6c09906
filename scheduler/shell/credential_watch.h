// Knows when the scheduler's credentials expire, and those of the gateways.
#pragma once

#include "common/http/certificates.h"
#include "common/kube/client.h"
#include "scheduler/shell/masters.h"

namespace minion::scheduler {

// A gateway, as its Lease describes it.
struct GatewayLease {
  std::string name;
  std::string host;
  std::string ip;
  http::Credentials credentials;

  std::vector<std::string> expiry_problems(WallTime now) const;
};
Task<Result<std::vector<GatewayLease>>> list_gateways(kube::Client& client);

class CredentialWatch {
 public:
  // The port's certificates must outlive it. It calls the API server only while `is_synced` holds,
  // so that a scheduler which cannot reach that says so once.
  CredentialWatch(Loop& loop, kube::Config config, const Masters& masters,
                  const http::Certificates& port, std::function<bool()> is_synced);

  std::vector<std::string> problems() const;
  void add_to(Metrics& metrics) const;

 private:
  Task<> keep_reading();
  http::Credentials own() const;

  kube::Client client_;
  http::Credentials for_mesos_;
  const http::Certificates& port_;
  std::function<bool()> is_synced_;
  std::vector<GatewayLease> gateways_;
  Job job_;
};

}  // namespace minion::scheduler
