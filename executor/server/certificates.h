// The certificate that the node shows, and the authorities whose clients it believes.
#pragma once

#include "common/base/log.h"
#include "executor/server/options.h"
#include "executor/server/tls.h"

namespace minion::executor::server {

class Certificates {
 public:
  Certificates(const Options& options, std::string node_name, std::string node_ip);

  // Reads the files again, so that they can be rotated. What cannot be used leaves the last that
  // could in force, and is a problem. `cluster_ca` serves if no flag names the authorities.
  void refresh(const std::string& cluster_ca);

  // Either may be null.
  const TlsContext& context() const { return context_; }
  const Authorities& authorities() const { return authorities_; }
  const std::string& problem() const { return trouble_.problem(); }

 private:
  Result<> refresh_context();
  Result<> refresh_authorities(const std::string& cluster_ca);

  const Options& options_;
  std::string node_name_;
  std::string node_ip_;
  KeyPair serving_;
  TlsContext context_;
  std::string authorities_pem_;
  Authorities authorities_;
  log::Trouble trouble_{"reading the certificates of the node's API"};
};

}  // namespace minion::executor::server
