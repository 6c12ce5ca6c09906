// Tells this host's own clients, and its pods, from clients outside it.
#pragma once

#include <map>
#include <set>

#include "common/base/time.h"
#include "common/net/pod_bridges.h"
#include "proxy/userspace/arrival.h"

namespace minion::proxy {

class LocalClients {
 public:
  void set_bridges(PodBridges bridges) { bridges_ = std::move(bridges); }
  bool contains(const Arrival& arrival);

 private:
  void refresh();
  bool leads_to_pods(int interface) const;

  PodBridges bridges_;
  std::set<Ipv4> own_addresses_;
  std::map<int, bool> leads_to_pods_;  // Of the interfaces that clients have come through.
  TimePoint good_until_ = TimePoint::min();
};

}  // namespace minion::proxy
