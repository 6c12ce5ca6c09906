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
  // It is on disk, outlasts every minion, and is shared by all on the host. It may not exist yet.
  std::string host_dir;
  // Under Mesos, the part of host_dir that one framework's minions on one agent hand down to each
  // other. It is empty without Mesos, and for a minion of a version that kept pods in its sandbox.
  std::string inherited_dir;

  bool under_mesos() const { return !mesos_container_id.empty(); }

  // Each holds one directory for each pod, named by the pod's UID. Whatever may be secret goes in
  // memory_dir(), which is memory-backed and goes with the minion.
  std::string disk_dir() const {
    return inherited_dir.empty() ? root_dir + "/pods" : inherited_dir;
  }
  std::string memory_dir() const { return runtime_dir + "/pods/" + id; }
  // A pod's journal is about its containers and its task, which under Mesos end with the minion.
  std::string journal_dir() const { return under_mesos() ? memory_dir() : disk_dir(); }
  std::string credentials_dir() const { return memory_dir() + "/credentials"; }
};

}  // namespace minion::executor
