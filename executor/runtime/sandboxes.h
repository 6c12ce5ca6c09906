// A runtime's pod sandboxes: the namespaces that a pod's containers share, and their network.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/task.h"
#include "common/kube/pod_spec.h"
#include "executor/runtime/types.h"

namespace minion::executor {

// The namespaces that a pod shares with its host, or among its containers.
struct NamespaceOptions {
  bool host_network = false;
  bool host_ipc = false;
  kube::PidScope pid_scope = kube::PidScope::kContainer;
};

struct SandboxConfig {
  ContainerIdentity identity;
  NamespaceOptions namespaces;
  std::string hostname;
  std::vector<kube::Sysctl> sysctls;
  std::string
      network;  // The runtime's network to join. With none, it gets no link and publishes no port.
  std::vector<kube::ContainerPort> ports;  // Those to publish. Each has a host port.
  ContainerLimits limits;                  // For all that the pod runs and leaves behind, together.
  std::string runtime_handler;             // Empty for the runtime's default.
  StringMap selinux;                       // As in kube::SecurityContext.
};

struct SandboxError {
  Error error;
  std::optional<int> port_in_use;  // Set if the cause is that something else has this host port.
};

using SandboxResult = tl::expected<void, SandboxError>;

class Sandboxes {
 public:
  virtual ~Sandboxes() = default;

  // Makes the sandbox and starts it, or finishes what an earlier call with this identity began.
  virtual Task<SandboxResult> run(SandboxConfig config) = 0;
  // Stops it too.
  virtual Task<Result<>> remove(ContainerId id) = 0;
  // Changes the limits of the sandbox's pod. Raise them before its containers', and lower them
  // after. It fails, and kills nothing, if more memory is in use.
  virtual Task<Result<>> set_limits(ContainerId sandbox, ContainerLimits limits) = 0;
};

}  // namespace minion::executor
