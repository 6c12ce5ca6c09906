// The sandboxes that have a link on the flat network, and their host ports.
#pragma once

#include "common/base/semaphore.h"
#include "executor/network/pod_network.h"
#include "network/firewall/port_rules.h"
#include "network/mesh.h"
#include "network/pod_links.h"

namespace minion::executor {

class FlatNetwork {
 public:
  // It runs once the pod's link exists, and before the sandbox counts as attached.
  using Admit = std::function<Task<Result<>>(Ipv4 address)>;

  // `directory` keeps the sandboxes' host ports, and `links` are those that the host has.
  FlatNetwork(Loop& loop, std::string directory, const std::vector<network::PodLink>& links);

  // Nothing is written before this, since the host's network may be another minion's. A pod whose
  // address is outside `home` loses it.
  void set_home(const network::Mesh::Home& home, Ipv4 node_ip,
                std::function<void(const kube::Uid&)> address_lost);

  // `taken` has the addresses that the runtime has given to sandboxes.
  Task<SandboxResult> attach(PodNetwork::Attachment attachment,
                             std::vector<network::HostPort> ports, std::set<Ipv4> taken,
                             Admit admit);
  Task<Result<>> detach(ContainerId sandbox);

  std::optional<Ipv4> address_of(const ContainerId& sandbox) const;
  bool is_empty() const { return sandboxes_.empty(); }
  const std::string& problem() const { return ports_warning_.problem(); }

 private:
  struct Sandbox {
    network::PodLink link;  // It has no address until the link has been made.
    std::vector<network::HostPort> ports;
    bool attached = false;
  };

  std::string record_path(const ContainerId& sandbox) const;
  bool is_taken(const network::HostPort& port) const;
  Task<Result<>> detach_pod(kube::Uid pod);
  Task<Result<>> connect(ContainerId id, network::LinkRequest request, Admit admit);
  Task<Result<>> publish_ports();
  Task<> forget_udp_flows(Sandbox sandbox);
  Task<> maintain();
  Task<> drop_vanished_links();
  void remove_stale_records() const;

  Loop& loop_;
  const std::string directory_;
  std::map<ContainerId, Sandbox> sandboxes_;
  std::optional<network::Mesh::Home> home_;
  Ipv4 node_ip_;
  std::function<void(const kube::Uid&)> address_lost_;
  // Addresses are given in turn, so that one is not used again while other nodes still know its
  // last pod by it.
  std::uint32_t next_address_;
  log::ThrottledWarning ports_warning_{"serving the pods' host ports"};
  Wakeup repair_due_;
  Semaphore one_writer_{1};
  network::FirewallTable ports_table_;
  Job job_;
};

}  // namespace minion::executor
