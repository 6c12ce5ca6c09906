// The cluster IPs and node ports that Services have, which pods must not be given.
#pragma once

#include <set>

#include "scheduler/model/service.h"
#include "scheduler/model/settings.h"

namespace minion::scheduler {

class ServiceAddresses {
 public:
  // `before` is null for a new Service, and `after` for a deleted one.
  void update(const ServicePointer& before, const ServicePointer& after);

  const std::multiset<int>& node_ports() const { return node_ports_; }
  // Some Service whose cluster IP is in the range, or null.
  const Service* find_in_range(const Subnet& range) const;

 private:
  std::map<std::pair<Ipv4, kube::Uid>, ServicePointer> by_cluster_ip_;
  std::multiset<int> node_ports_;
};

// A load balancer sends a node port's traffic to every Ready Node, and only a minion can serve it.
inline bool wants_minions_everywhere(const Settings& settings, const ServiceAddresses& services) {
  return settings.run_on_all_agents ||
         (settings.node_ports_on_all_agents && !services.node_ports().empty());
}

}  // namespace minion::scheduler
