#pragma once

#include <vector>

#include "common/base/time.h"
#include "common/net/pod_bridges.h"
#include "proxy/address.h"

namespace minion::proxy {

// The addresses of this host and of its pods.
class LocalAddresses {
 public:
  void set_bridges(PodBridges bridges) { bridges_ = std::move(bridges); }
  bool contains(Ipv4 ip);

 private:
  struct Network {
    Ipv4 ip;
    Ipv4 mask;
  };

  void read_interfaces();

  PodBridges bridges_;
  std::vector<Network> networks_;
  TimePoint good_until_ = TimePoint::min();
};

}  // namespace minion::proxy
