#pragma once

#include <string>

#include "common/base/flags.h"

namespace minion::executor::server {

struct Options {
  int port = 10250;  // Zero turns the server off.
  std::string address;
  std::string client_ca_file;
  std::string tls_cert_file;
  std::string tls_private_key_file;
};

void add_flags(FlagSet& flags, Options& options);

// Whether the files that the flags name can be used.
Result<> check_certificate_flags(const Options& options);

}  // namespace minion::executor::server
