// The flags of `minion run`, which are its own and both its children's.
#pragma once

#include <string>

#include "common/base/node_options.h"
#include "executor/executor.h"
#include "logrotate/policy.h"
#include "minion/supervisor/supervision.h"
#include "proxy/proxy.h"

namespace minion {

struct RunOptions {
  executor::Options executor;
  proxy::Options proxy;
  logrotate::Policy logs;
  supervisor::Timeouts timeouts;
  bool run_proxy = true;
  bool dry_run = false;
  bool daemonize = false;
  std::string pid_file;
  std::string path_override;

  const NodeOptions& node() const { return executor.node; }
  bool has_proxy_credentials() const;
};

void add_flags(FlagSet& flags, RunOptions& options);

// Lets another command share the arguments, or the configuration file, of `minion run`.
void tolerate_run_flags(FlagSet& flags);

}  // namespace minion
