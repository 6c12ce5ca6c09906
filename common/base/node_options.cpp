#include "common/base/node_options.h"

#include "common/base/process.h"

namespace minion {

bool under_mesos() {
  return !environment_variable("MESOS_AGENT_ENDPOINT").empty();
}

NodeOptions::NodeOptions() {
  if (under_mesos()) root_dir = environment_variable("MESOS_DIRECTORY");
  if (root_dir.empty()) root_dir = "/var/lib/minion";
}

void add_flags(FlagSet& flags, NodeOptions& options) {
  flags.add(
      "root-dir", options.root_dir,
      "Where logs, checkpoints and, without Mesos, pods' files go. Under Mesos, the sandbox.");
  flags.add("runtime-dir", options.runtime_dir,
            "A memory-backed directory, shared by a host's minions, for sockets and secrets.");
  flags.add("kubeconfig", options.kubeconfig, "How to reach the API server, as this node.");
  flags.add("request-certificates", options.request_certificates,
            "Under Mesos and with no --kubeconfig, gets the node's identity from the scheduler.");
  flags.add("hostname-override", options.hostname_override,
            "The node's name, in place of the host's. Under Mesos the scheduler chooses it.");
  flags.add("node-ip", options.node_ip,
            "The node's address, in place of the one with the default route.");
}

}  // namespace minion
