#pragma once

#include <string>

#include "common/base/flags.h"

namespace minion::executor {

struct RuntimeOptions {
  std::string endpoint = "unix:///var/run/docker.sock";
  std::string cgroup_root;
  std::string mesos_cgroup_prefix = "mesos";
  bool contain_pod_resources = true;
  int pod_max_pids = 0;
};

void add_flags(FlagSet& flags, RuntimeOptions& options);

}  // namespace minion::executor
