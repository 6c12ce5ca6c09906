#pragma once

#include <string>

#include "common/http/certificates.h"

namespace minion::executor::server {

struct Options {
  int port = 10250;  // Zero turns the server off.
  std::string address;
  http::CertificateFiles files;
  // Gives /metrics. They are the whole minion's, so they come from the program that hosts this.
  std::function<Task<Result<std::string>>(Loop&)> metrics;
};

void add_flags(FlagSet& flags, Options& options);

}  // namespace minion::executor::server
