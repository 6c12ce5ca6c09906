// A container runtime, as the executor sees it. The calls follow those of Kubernetes' CRI, and
// docker/ implements them. A runtime shows only this instance's containers, and keeps each in the
// cgroup that containment/ chooses.
//
// Any call may be cancelled at any point, or its process killed, and then be made again.
#pragma once

#include <functional>
#include <string>

#include "common/contract/report.h"
#include "executor/runtime/container_index.h"
#include "executor/runtime/containers.h"
#include "executor/runtime/images.h"
#include "executor/runtime/sandboxes.h"
#include "executor/runtime/storage.h"
#include "executor/runtime/streams.h"

namespace minion::executor {

class Runtime {
 public:
  enum class State {
    kStarting,
    kReady,        // observed() is complete, and follows the runtime.
    kUnavailable,  // The runtime is away. It is tried again, and observed() may be stale.
    kUnfit,        // No pod can run until the host or the configuration is mended.
  };

  // These are called from the loop, so they may call the runtime.
  struct Handlers {
    Callback state_changed;
    std::function<void(const kube::Uid& pod)> containers_changed;
  };

  virtual ~Runtime() = default;

  virtual std::string_view name() const = 0;  // The scheme of container ids in a status: "docker".
  virtual std::string version() const = 0;    // "20.10.24"
  virtual const std::string& socket() const = 0;
  virtual State state() const = 0;
  virtual std::string problem() const = 0;  // With its remedy. Empty when ready.
  // Why logs are not being written to their files, which stops no pod. Empty if they are.
  virtual std::string log_problem() const { return ""; }
  virtual contract::RuntimeReport report() const = 0;

  // The containers and sandboxes that there are. A call that changes one has updated this by the
  // time that it ends, even if it failed. It may change whenever a coroutine waits.
  virtual const ContainerIndex& observed() const = 0;
  // True while the runtime does not answer about one of the pod's, so that observed() may be wrong.
  virtual bool in_doubt(const kube::Uid& pod) const = 0;

  struct Location {
    pid_t pid = 0;                  // In the runtime's PID namespace.
    std::string cgroup;             // Empty if it cannot be told.
    std::string network_namespace;  // The path of a running sandbox's, if it needs a link.
    std::string pod_cgroup;         // The cgroup above, if its pod has one.
  };
  virtual Location locate(const ContainerId& running) const = 0;

  // What a pod uses, and what all pods and Minion's own processes use. Each reads a few of the
  // kernel's files, and gives nothing where there is no cgroup to ask.
  virtual std::optional<ResourceUsage> usage(const kube::Uid& pod) const = 0;
  virtual std::optional<ResourceUsage> total_usage() const = 0;

  virtual Sandboxes& sandboxes() = 0;
  virtual Containers& containers() = 0;
  virtual Images& images() = 0;
  virtual Storage& storage() = 0;
  virtual Streams& streams() = 0;
};

}  // namespace minion::executor
