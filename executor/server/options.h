#pragma once

#include <string>

#include "common/http/certificates.h"

namespace minion::executor::server {

struct Options {
  int port = 10250;  // Zero turns the server off.
  std::string address;
  http::CertificateFiles files;
  // Gives the text of /metrics. It covers all of the minion's processes, so the executor cannot
  // make it alone.
  std::function<Task<Result<std::string>>(Loop&)> metrics;
};

void add_flags(FlagSet& flags, Options& options);

}  // namespace minion::executor::server
