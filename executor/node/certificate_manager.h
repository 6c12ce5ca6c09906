// Gets this node's certificates from the scheduler, and renews them; see contract/certificates.h.
//
// Each renewal has new keys. They are kept only in a memory-backed directory, for the proxy and
// for the executor's own successors.
#pragma once

#include "common/base/log.h"
#include "common/base/random.h"
#include "common/base/task.h"
#include "common/contract/certificates.h"

namespace minion::executor {

class CertificateManager {
 public:
  struct Handlers {
    std::function<void(std::string message)> send;
    Callback changed;
  };

  CertificateManager(Loop& loop, std::string directory, std::string node_name, Handlers handlers);

  void receive(std::string_view message);

  // Set once the two files exist. They are replaced atomically.
  std::optional<WallTime> expiry() const { return expiry_; }
  std::string kubeconfig_file() const { return directory_ + "/kubeconfig"; }
  std::string serving_file() const { return directory_ + "/serving.pem"; }  // With its key.

  const std::string& problem() const { return warning_.problem(); }

 private:
  void take_stored();
  Task<> keep_renewed();
  Result<> take(const contract::Challenge& challenge);
  Result<> take(const contract::CertificateGrant& grant);
  Result<> take(const contract::Denial& denial);

  Loop& loop_;
  std::string directory_;
  std::string node_name_;
  Handlers handlers_;
  Random random_ = loop_.make_random();
  log::ThrottledWarning warning_{"getting the node's certificates"};
  std::optional<WallTime> expiry_;
  WallTime renew_at_;
  bool applying_ = false;
  contract::CertificateApplication application_;
  std::string client_key_;
  std::string serving_key_;
  Wakeup granted_;
  Job job_;
};

}  // namespace minion::executor
