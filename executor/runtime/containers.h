// A runtime's containers, each of which lives in a pod sandbox.
#pragma once

#include "executor/runtime/sandboxes.h"

namespace minion::executor {

struct ContainerConfig {
  ContainerIdentity identity;
  NamespaceOptions namespaces;
  ContainerId pid_target;  // The container whose processes it sees, whatever the pod's scope.

  std::string image_id;  // The image that was checked. Its name may have passed to another since.
  std::string image_digest;
  std::vector<std::string> command;  // Replaces the image's entrypoint and its arguments.
  std::vector<std::string> args;
  std::string working_dir;
  std::vector<std::string> env;  // "NAME=VALUE"
  std::vector<Mount> mounts;     // /etc/hosts and /etc/resolv.conf are among them.
  std::vector<Device> devices;

  kube::SecurityContext security;
  std::string seccomp_profile;  // JSON, or "unconfined". Empty for the runtime's default.
  std::vector<std::int64_t> supplemental_groups;
  bool strict_groups = false;  // The image's /etc/group adds none to those.

  ContainerLimits limits;
  int position = 0;  // A small number that it keeps in each attempt, and no other in its pod has.
  bool uncounted = false;  // Mesos has not raised the limits of the executor's cgroup for it.
  int oom_score_adj = 0;

  bool open_stdin = false;
  bool stdin_once = false;
  bool tty = false;
};

struct ExecResult {
  std::optional<int> exit_code;  // Nothing if the command was killed at its timeout.
  std::string output;
};

class Containers {
 public:
  // A longer grace period counts as this one.
  static constexpr Duration kLongestGrace = 365 * 24h;

  virtual ~Containers() = default;

  // It is known once the runtime has been ready.
  virtual bool has_app_armor() const = 0;

  // If there is a container with this identity already, it returns that one.
  virtual Task<Result<ContainerId>> create(ContainerConfig config) = 0;
  // Does nothing to a container that has been started before.
  virtual Task<Result<>> start(ContainerId id) = 0;
  // Sends the stop signal, kills the container after `grace`, and ends once it has exited.
  virtual Task<Result<>> stop(ContainerId id, Duration grace) = 0;
  // Kills the container if it runs.
  virtual Task<Result<>> remove(ContainerId id) = 0;
  // Changes its limits without restarting it. It fails, and kills nothing, if more memory is in
  // use.
  virtual Task<Result<>> set_limits(ContainerId id, ContainerLimits limits) = 0;

  // Runs the command of a probe or a hook, and waits for it.
  virtual Task<Result<ExecResult>> exec_sync(ContainerId id, std::vector<std::string> command,
                                             Duration timeout) = 0;
};

}  // namespace minion::executor
