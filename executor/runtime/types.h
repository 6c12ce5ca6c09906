// A container or a pod sandbox as the runtime describes it, in plain values.
#pragma once

#include <optional>
#include <string>

#include "common/base/id.h"
#include "common/base/units.h"
#include "common/kube/meta.h"
#include "common/kube/pod_security.h"
#include "common/kube/pod_volumes.h"

namespace minion::executor {

using ContainerId = Id<struct ContainerIdTag>;

// A pod's sandbox holds its namespaces. As in the kubelet, it is listed with the pod's containers,
// under this name, which no Kubernetes container can have.
constexpr std::string_view kSandboxName = "POD";

// The runtime keeps this in labels, so that it outlives the executor.
struct ContainerIdentity {
  kube::Uid pod_uid;
  std::string pod_namespace;
  std::string pod_name;
  std::string name;
  int attempt = 0;      // The restart count.
  int crashes = 0;      // Quick exits in a row before this attempt, which set its back-off.
  ContainerId sandbox;  // The one whose namespaces it joins. Empty for a sandbox itself.
  std::string image;    // As the pod spells it.
  std::chrono::seconds grace = 30s;  // For stopping it when its pod is no longer known.
  bool is_static = false;

  bool is_sandbox() const { return name == kSandboxName; }
  bool operator==(const ContainerIdentity&) const = default;
};

// Of a container, or of a whole pod.
struct ContainerLimits {
  Millicpu cpu_request;
  std::optional<Millicpu> cpu;
  std::optional<Bytes> memory;

  bool operator==(const ContainerLimits&) const = default;
};

struct ResourceUsage {
  Bytes working_set;
  // What the kernel cannot take back: anonymous and shared memory, tmpfs files, and its own.
  Bytes resident;
  std::int64_t processes = 0;  // Each thread counts, since each takes a pid.
  // On cgroup v1, the kernel's own memory is here and not in `resident`, since v1 does not tell it
  // from the kernel's caches.
  Bytes unsorted;

  // To count some cache does less harm than to overlook a pod that fills the kernel's memory.
  Bytes counted() const { return resident + unsorted; }

  bool operator==(const ResourceUsage&) const = default;
};

struct Container {
  // A container whose start failed has exited, with an error.
  enum class State { kCreated, kRunning, kExited };

  ContainerId id;
  ContainerIdentity identity;
  State state = State::kCreated;
  int exit_code = 0;
  bool oom_killed = false;  // Set only if an OOM kill is what ended it.
  std::string error;
  WallTime created;
  WallTime started;
  WallTime finished;
  std::string image_id;  // The registry's digest, or else the runtime's id.
  std::string ip;        // Of a running sandbox that is not on the host's network.
  // The runtime has given this sandbox no link, so it has an address only once it is attached.
  bool needs_link = false;
  ContainerLimits limits;       // Those in force, as last asked for. A sandbox has its pod's.
  std::string runtime_handler;  // Of a sandbox. It runs the containers in that sandbox too.
  std::optional<kube::ContainerUser> user;

  bool operator==(const Container&) const = default;
};

struct Mount {
  std::string host_path;
  std::string container_path;
  bool read_only = false;
  kube::MountPropagation propagation = kube::MountPropagation::kNone;
  bool relabel = false;  // Under SELinux its files are the pod's alone, and get the pod's label.
};

struct Device {
  std::string host_path;
  std::string container_path;
  bool read_only = false;
};

// The code of an Error from a runtime, where a caller has reason to act on it.
enum class RuntimeError {
  kUnavailable,  // No answer came, so the call may or may not have been carried out.
  kNotFound,     // The container is gone, or is being removed.
  kInvalidImageName,
};

}  // namespace minion::executor
