// Makes the addresses of Services work on this host. docs/services.md is its manual.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "common/base/flags.h"
#include "common/base/loop.h"
#include "common/base/node_options.h"
#include "common/contract/daemon.h"
#include "proxy/route.h"

namespace minion::proxy {

enum class Mode { kAuto, kNftables, kUserspace };

struct Options {
  Options();

  NodeOptions node;
  Mode mode = Mode::kAuto;
  std::string kubeconfig;  // In place of the node's.
  std::string pod_network;
  std::optional<bool> host_port_endpoints;
  PortRanges mesos_ports;
  bool mesos_ports_given = false;  // Otherwise the agent's own replace them, once they are known.
  Duration idle_timeout = 60s;
  Bytes services_memory = kDefaultServicesMemory;
  // False on a host that is no node. It then needs no address and no Node, and answers no health
  // checks.
  bool serves_node_ports = true;

  // `host_port_endpoints`, or its default under Mesos.
  std::optional<bool> uses_host_ports() const;
};

void add_flags(FlagSet& flags, Options& options);
// The part of them that a gateway has too.
void add_data_plane_flags(FlagSet& flags, Options& options);

// A failure means that the configuration or the host has to be mended.
Result<std::unique_ptr<Daemon>> start(Loop& loop, Options options, Daemon::OnExit on_exit);

// Whether the nftables mode can work on this host, and if not, why. It changes nothing.
Result<> nftables_usable();

}  // namespace minion::proxy
