// Containers as plain values: what to make, and what there is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/id.h"
#include "common/kube/meta.h"
#include "common/kube/pod_spec.h"

namespace minion::executor {

using ContainerId = Id<struct ContainerIdTag>;

// The name of the container that holds a pod's namespaces. No Kubernetes container can have it.
constexpr std::string_view kSandboxName = "POD";

// Kept in the container's labels, so that it outlives the executor.
struct ContainerIdentity {
  kube::Uid pod_uid;
  std::string pod_namespace;
  std::string pod_name;
  std::string name;
  int attempt = 0;      // The restart count.
  int crashes = 0;      // Quick exits in a row before this attempt, which set its back-off.
  ContainerId sandbox;  // Whose namespaces it joins. Empty for the infra container itself.
  std::string image;    // As the pod spells it.
  std::chrono::seconds grace = 30s;  // For stopping it when its pod is no longer known.
  bool is_static = false;

  bool is_sandbox() const { return name == kSandboxName; }
  bool operator==(const ContainerIdentity&) const = default;
};

struct Mount {
  std::string host_path;
  std::string container_path;
  bool read_only = false;
  bool follows_host = false;
};

struct ContainerLimits {
  Millicpu cpu_request;
  std::optional<Millicpu> cpu;
  std::optional<Bytes> memory;
};

struct ContainerPlan {
  ContainerIdentity identity;
  bool host_network = false;
  bool host_ipc = false;
  kube::PidScope pid_scope = kube::PidScope::kContainer;

  // For the infra container, whose image, user and limits the runtime chooses.
  std::string hostname;
  std::vector<kube::ContainerPort> ports;  // To publish; each has a host port.
  std::vector<kube::Sysctl> sysctls;
  std::string network = "bridge";  // Docker's name for it.

  // For the others. /etc/hosts and /etc/resolv.conf come among the mounts.
  std::string image_id;  // The image that was checked. Its name may have passed to another since.
  std::string image_digest;
  std::vector<std::string> command;  // Replaces the image's entrypoint and its arguments.
  std::vector<std::string> args;
  std::string working_dir;
  std::vector<std::string> env;  // "NAME=VALUE"
  std::vector<Mount> mounts;
  ContainerId pid_target;  // The container whose processes it sees, whatever the pod's scope.
  kube::SecurityContext security;
  std::string seccomp_profile;  // JSON or "unconfined". Empty for Docker's own.
  std::vector<std::int64_t> supplemental_groups;
  ContainerLimits limits;
  bool uncounted = false;  // Mesos holds the executor's cgroup, and has not raised it for this.
  int oom_score_adj = 0;
  bool open_stdin = false;
  bool stdin_once = false;
  bool tty = false;
};

struct Container {
  // A container whose start failed has exited, with an error.
  enum class State { kCreated, kRunning, kExited };

  ContainerId id;
  ContainerIdentity identity;
  State state = State::kCreated;
  int exit_code = 0;
  bool oom_killed = false;  // Only when that is what ended it.
  std::string error;
  WallTime created;
  WallTime started;
  WallTime finished;
  std::string image_id;  // The registry's digest, or else Docker's id.
  std::string ip;        // Of a running infra container that is not on the host's network.

  bool operator==(const Container&) const = default;
};

struct CommandEnd {
  std::optional<int> exit_code;  // Nothing if it was killed at its timeout.
  std::string output;
};

struct Image {
  std::string id;
  std::string user;    // "", "1000", "nobody:nogroup"
  std::string digest;  // "REPOSITORY@sha256:...", if it came from a registry.
};

}  // namespace minion::executor
