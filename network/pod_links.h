// The pods' links on the flat network. Each is a veth pair that the host routes, with no bridge, so
// every packet of a pod meets the host's rules and no pod can answer for another's address.
//
// The kernel is the record of addresses. The host's end is named after the pod's address, so no
// address can be given twice, and it goes with the pod's network namespace, so none can leak.
//
// These block for as long as another program holds the kernel's lock on links and routes.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/kube/meta.h"
#include "common/net/ipv4.h"

namespace minion::network {

struct PodLink {
  Ipv4 address;
  std::string sandbox;
  kube::Uid pod;
};

// Those that have been claimed.
Result<std::vector<PodLink>> list_pod_links();
// In doubt it says yes.
bool has_pod_link(const PodLink& link);

struct LinkRequest {
  std::string network_namespace;  // Its path.
  Subnet range;
  int mtu = 0;
  std::uint32_t first_try = 0;  // Any number. The search for a free address starts from it.
  std::set<Ipv4> taken;         // By pods that have no such link.
  bool has_host_ports = false;
};

// Replaces the link that an earlier call has given the namespace.
Result<Ipv4> add_pod_link(const LinkRequest& request);
std::uint32_t first_try_after(Ipv4 given, const Subnet& range);
// The last step. Until then the link counts as unfinished.
Result<> claim_pod_link(const PodLink& link);
// It leaves a link that has since been given to another sandbox.
Result<> remove_pod_link(const PodLink& link);

// An address in 240.0.0.0/8 that is local to the host while a pod with host ports has its link.
Ipv4 marker_of(Ipv4 pod);

}  // namespace minion::network
