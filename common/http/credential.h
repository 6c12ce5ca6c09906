// Certificates and tokens that expire, for health checks and metrics.
#pragma once

#include <string>
#include <vector>

#include "common/base/metrics.h"
#include "common/http/transport.h"

namespace minion::http {

struct Credential {
  std::string kind;    // Unique among one process's credentials: "client-certificate".
  std::string source;  // The file that has it, or the flag that names that file.
  WallTime issued;
  WallTime expiry;

  // True in its last 30 days. A credential that lasts for two months or less is meant to be renewed
  // automatically, and for it this is true in the last sixth of its life, when that is overdue.
  bool is_near_its_end(WallTime now) const;
  bool is_past_half_life(WallTime now) const { return now - issued >= expiry - now; }
  // "the client certificate in FILE expires on 2027-01-02, in 12 days"
  std::string describe(WallTime now) const;

  bool operator==(const Credential&) const = default;
};
using Credentials = std::vector<Credential>;

// These add nothing for text that has no expiry.
//
// A chain is as good as its certificate that ends first.
void add_certificate(Credentials& all, std::string kind, std::string source,
                     const std::string& chain_pem);
// A bundle of authorities keeps the old one beside its successor, so the last to end counts.
void add_authority(Credentials& all, std::string kind, std::string source,
                   const std::string& bundle_pem);
// A JSON Web Token. Its signature is not checked.
void add_token(Credentials& all, std::string kind, std::string source, std::string_view token);

// The client's certificate and the server's authority. `prefix` goes before their kinds.
Credentials credentials_in(const TlsOptions& tls, const std::string& source,
                           const std::string& prefix = "");

// A sentence for each one that is near its end.
std::vector<std::string> expiry_problems(const Credentials& credentials, WallTime now);

// `prefix` begins the metrics' names: "minion_".
void add_to(Metrics& metrics, const std::string& prefix, const Credentials& credentials,
            StringMap labels, WallTime now);

Json encode_credentials(const Credentials& credentials);
Credentials decode_credentials(JsonView json);

}  // namespace minion::http
