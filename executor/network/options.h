#pragma once

#include "common/base/flags.h"
#include "common/net/address.h"

namespace minion::executor {

struct NetworkOptions {
  NetworkOptions();

  std::string name;  // --pod-network
  Port tunnel_port;
  bool enforces_policies;
  std::string cni_conf_dir = "/etc/cni/net.d";
  std::string cni_bin_dirs = "/opt/cni/bin:/usr/lib/cni";
  bool cni_enforces_policies = false;
};

void add_flags(FlagSet& flags, NetworkOptions& options);

}  // namespace minion::executor
