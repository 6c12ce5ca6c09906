#pragma once

#include <vector>

#include "common/base/time.h"
#include "proxy/address.h"

namespace minion::proxy {

// The addresses of this host and of its pods.
class Insiders {
 public:
  bool contains(Ipv4 ip);

 private:
  struct Network {
    Ipv4 ip;
    Ipv4 mask;
  };

  void read_interfaces();

  std::vector<Network> networks_;
  TimePoint good_until_ = TimePoint::min();
};

}  // namespace minion::proxy
