// Which minion this is. Several may share a host and its container runtime, and each touches only
// its own.
#pragma once

#include <string>

namespace minion::executor {

struct Instance {
  // Stays the same across restarts of the executor and, without Mesos, of the whole minion.
  std::string id;
  std::string root_dir;
  std::string runtime_dir;
  std::string mesos_container_id;  // Empty without Mesos.

  bool under_mesos() const { return !mesos_container_id.empty(); }

  // Each holds one directory for each pod, named by the pod's UID. Under Mesos people can browse
  // disk_dir(), so whatever may be secret goes in memory_dir(), which is memory-backed.
  std::string disk_dir() const { return root_dir + "/pods"; }
  std::string memory_dir() const { return runtime_dir + "/pods/" + id; }
  std::string credentials_dir() const { return memory_dir() + "/credentials"; }
};

}  // namespace minion::executor
