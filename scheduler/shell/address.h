#pragma once

#include "scheduler/options.h"

namespace minion::scheduler {

// Where this replica serves. The certificates outlive all who hold this.
struct ServingInfo {
  std::string address;  // HOST:PORT
  const http::Certificates& certificates;
};

struct Addresses {
  std::string listen_ip;
  std::string advertised;  // HOST:PORT, as in a URL.

  std::string host() const;
};

// It may wait for DNS, so it is for start-up alone. No packet goes to a master.
Result<Addresses> choose_addresses(const Options& options);

}  // namespace minion::scheduler
