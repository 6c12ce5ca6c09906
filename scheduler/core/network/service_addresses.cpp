#include "scheduler/core/network/service_addresses.h"

namespace minion::scheduler {

void ServiceAddresses::update(const ServicePointer& before, const ServicePointer& after) {
  if (before) {
    if (before->cluster_ip) by_cluster_ip_.erase({*before->cluster_ip, before->meta.uid});
    for (const int port : before->node_ports) node_ports_.extract(port);
  }
  if (after) {
    if (after->cluster_ip) by_cluster_ip_[{*after->cluster_ip, after->meta.uid}] = after;
    node_ports_.insert(after->node_ports.begin(), after->node_ports.end());
  }
}

const Service* ServiceAddresses::find_in_range(const Subnet& range) const {
  const auto found = by_cluster_ip_.lower_bound({range.first, kube::Uid()});
  return found != by_cluster_ip_.end() && found->first.first <= range.last() ? found->second.get()
                                                                             : nullptr;
}

}  // namespace minion::scheduler
