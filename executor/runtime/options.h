#pragma once

#include <string>

#include "common/base/flags.h"

namespace minion::executor {

struct PodLogOptions {
  std::string dir = "/var/log/pods";  // Empty for no files.
  std::string links_dir = "/var/log/containers";
  Bytes max_size = mebibytes(10);
  int max_files = 5;
};

struct RuntimeOptions {
  std::string endpoint = "unix:///var/run/docker.sock";
  std::string cgroup_root;
  std::string mesos_cgroup_prefix = "mesos";
  bool contain_pod_resources = true;
  int pod_max_pids = 0;
  PodLogOptions logs;
};

void add_flags(FlagSet& flags, RuntimeOptions& options);

}  // namespace minion::executor
