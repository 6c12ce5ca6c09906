// Keys, certificates and requests for them, all as PEM. Keys are made on the curve P-256.
#pragma once

#include <string>
#include <vector>

#include "common/base/time.h"

namespace minion::http {

struct KeyPair {
  std::string certificate_pem;  // Any intermediates follow it.
  std::string key_pem;

  bool operator==(const KeyPair&) const = default;
};

struct Subject {
  std::string common_name;
  std::vector<std::string> organizations;
};

// Everything that a signing request holds, apart from its public key.
struct CertificateNames {
  Subject subject;
  std::string ip;  // For a server.
};

Result<std::string> make_private_key();
// Each host is a name or an IP address.
Result<KeyPair> make_self_signed(const std::vector<std::string>& hosts);

Result<std::string> make_signing_request(const std::string& key_pem, const CertificateNames& names);
// Succeeds only for what make_signing_request() gives for these names, with whatever key. Gives the
// request written anew, so that nothing unchecked travels with it.
Result<std::string> check_signing_request(const std::string& pem, const CertificateNames& names);

struct Validity {
  WallTime issued;
  WallTime expiry;
};
// Of each certificate in the text. There is at least one.
Result<std::vector<Validity>> validities_of(const std::string& pem);
Result<WallTime> expiry_of(const std::string& certificate_pem);
// Leaves out any intermediates, and a key that is in the same file.
Result<std::string> first_certificate(const std::string& pem);

// Hexadecimal digits that nobody can guess.
std::string make_nonce();

}  // namespace minion::http
