// The certificate that a server shows, and the authorities whose client certificates it accepts.
#pragma once

#include "common/base/flags.h"
#include "common/base/log.h"
#include "common/http/credential.h"
#include "common/http/tls.h"

namespace minion::http {

struct CertificateFiles {
  std::string client_ca;
  std::string certificate;
  std::string key;

  bool has_key_pair() const { return !certificate.empty() || !key.empty(); }
};

// `server` is for the help: "the node's API".
void add_flags(FlagSet& flags, CertificateFiles& files, std::string_view server);
Result<> check_certificate_files(const CertificateFiles& files);

class Certificates {
 public:
  // `hosts` go into a self-signed certificate, if the files name none.
  Certificates(CertificateFiles files, std::vector<std::string> hosts, std::string server);

  // Reads the files again, so that they can be rotated. If a file cannot be used, the last good one
  // stays in force and problem() says why. `cluster_ca` is used if no file names the authorities.
  void refresh(const std::string& cluster_ca);

  // Either may be null.
  const TlsContext& context() const { return context_; }
  const Authorities& authorities() const { return authorities_; }

  const std::string& certificate_pem() const { return shown_; }
  // Empty for a self-signed certificate, which is made anew at each start.
  const Credentials& credentials() const { return credentials_; }
  const std::string& problem() const { return warning_.problem(); }

 private:
  Result<> refresh_context();
  Result<> refresh_authorities(const std::string& cluster_ca);

  CertificateFiles files_;
  std::vector<std::string> hosts_;
  std::string server_;
  KeyPair serving_;
  std::string shown_;
  Credentials credentials_;
  TlsContext context_;
  std::string authorities_pem_;
  Authorities authorities_;
  log::ThrottledWarning warning_;
};

// A PEM file, in whatever encoding an editor has left it.
Result<std::string> read_pem_file(const std::string& path);

}  // namespace minion::http
