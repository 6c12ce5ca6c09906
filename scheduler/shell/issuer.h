// Has the certificates of nodes signed by the cluster; see contract/certificates.h.
#pragma once

#include "common/contract/certificates.h"
#include "common/kube/client.h"
#include "scheduler/core/core.h"
#include "scheduler/options.h"
#include "scheduler/shell/agent_client.h"

namespace minion::scheduler {

class Issuer {
 public:
  // Its actions are messages to executors, and announcements.
  Issuer(kube::Client& client, const Options& options, const Core& core,
         std::function<void(Action)> act);

  void handle_message(const mesos::event::Message& message);

  void add_to(Metrics& metrics) const;

 private:
  struct Handshake {
    std::string nonce;
    TimePoint opened;
    // The last grant, which is sent again if the executor repeats its application.
    std::optional<std::pair<contract::CertificateApplication, contract::CertificateGrant>> last;
    Job job;
  };

  Task<> process(Applicant applicant, contract::CertificateApplication application);
  Task<Result<contract::CertificateGrant>> issue(
      const Applicant& applicant, const contract::CertificateApplication& application);
  Task<Result<>> check_that_executors_log_in(const mesos::Agent& agent);
  void reply(const Applicant& applicant, const contract::CertificateReply& verdict);

  kube::Client& client_;
  IssuerOptions options_;
  const Core& core_;
  std::function<void(Action)> act_;
  AgentClient agents_;
  int under_way_ = 0;
  std::int64_t granted_ = 0;
  std::int64_t denied_ = 0;
  TimePoint swept_at_;
  std::map<mesos::AgentId, Handshake> handshakes_;
};

}  // namespace minion::scheduler
