#pragma once

#include "scheduler/options.h"

namespace minion::scheduler {

struct Addresses {
  std::string listen_ip;
  std::string advertised;  // HOST:PORT, as in a URL.
};

// It may wait for DNS, so it is for start-up alone. No packet goes to a master.
Result<Addresses> choose_addresses(const Options& options);

}  // namespace minion::scheduler
