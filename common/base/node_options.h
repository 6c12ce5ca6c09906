// The flags that the supervisor, the executor and the proxy all have.
#pragma once

#include <string>

#include "common/base/flags.h"

namespace minion {

// Whether a Mesos agent started this process, or its parent.
bool under_mesos();

struct NodeOptions {
  NodeOptions();

  std::string root_dir;  // The sandbox under Mesos.
  std::string runtime_dir = "/run/minion";
  std::string kubeconfig;
  bool request_certificates = false;
  std::string hostname_override;
  std::string node_ip;

  bool needs_certificates() const { return request_certificates && kubeconfig.empty(); }
};

void add_flags(FlagSet& flags, NodeOptions& options);

}  // namespace minion
