#pragma once

#include <string>
#include <vector>

#include "common/base/node_options.h"
#include "common/contract/resources.h"
#include "executor/eviction/options.h"
#include "executor/network/options.h"
#include "executor/runtime/options.h"
#include "executor/server/options.h"

namespace minion::executor {

struct Options {
  NodeOptions node;
  RuntimeOptions runtime;
  NetworkOptions network;
  server::Options server;
  eviction::Options eviction;
  std::string host_dir = "/var/lib/minion-host";
  std::string static_pods_config;
  std::vector<std::string> cluster_dns;
  std::string cluster_domain = "cluster.local";
  std::string resolv_conf = "/etc/resolv.conf";
  bool allow_privileged = false;
  bool seccomp_default = false;
  std::string seccomp_profile_root = "/var/lib/kubelet/seccomp";
  std::string registry_config = "/root/.docker/config.json";
  std::string credential_provider_config;
  std::string credential_provider_bin_dir;
  contract::Defaults defaults;
  Duration launch_grace = 5min;
  bool mesos_tls = false;
};

void add_flags(FlagSet& flags, Options& options);

}  // namespace minion::executor
