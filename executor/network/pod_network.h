// The network of a node's pods, as the rest of the executor sees it. open_host_network() gives the
// real one.
//
// On one of Docker's networks the runtime gives a sandbox its link and its host ports. On the
// others the sandbox starts with no link, and attach() gives it one.
#pragma once

#include "common/contract/node_file.h"
#include "common/contract/report.h"
#include "common/kube/events.h"
#include "common/kube/pod.h"
#include "executor/runtime/container_index.h"
#include "executor/runtime/sandboxes.h"

namespace minion::executor {

class PodNetwork {
 public:
  struct Membership {
    contract::NodeIdentity node;
    kube::Client* api = nullptr;  // This and the next are null on a node that has no API server.
    kube::EventRecorder* events = nullptr;
    Callback status_changed;
    std::function<void(const kube::Uid& pod)> address_lost;
  };

  struct Attachment {
    ContainerId sandbox;
    std::string network_namespace;  // Its path.
    std::shared_ptr<const kube::Pod> pod;
    std::vector<kube::ContainerPort> ports;  // Each has a host port.
  };

  virtual ~PodNetwork() = default;

  // It is called once, before any of the others.
  virtual void join(Membership membership) = 0;

  // Waits a little for the network to be ready for a sandbox. It gives the name of the runtime's
  // network that the sandbox is to join, or an empty one if it is to be attached.
  virtual Task<Result<std::string>> prepare() = 0;

  // These two may be cancelled at any point, or their process killed, and then be called again.
  virtual Task<SandboxResult> attach(Attachment attachment) = 0;
  // Call it before any sandbox is removed. The path is empty if the sandbox has ended.
  virtual Task<Result<>> detach(ContainerId sandbox, std::string network_namespace) = 0;

  // Empty unless the sandbox is attached.
  virtual std::string address_of(const ContainerId& sandbox) const = 0;

  // Call it whenever pods or containers have changed, while the runtime is ready. `complete` says
  // that every source of pods has been heard.
  virtual void update(const std::vector<std::shared_ptr<const kube::Pod>>& pods,
                      const ContainerIndex& containers, bool complete) = 0;

  // The Node's conditions, as far as they are known yet.
  virtual std::vector<kube::Condition> conditions() const = 0;
  virtual contract::NetworkReport report() const = 0;
};

}  // namespace minion::executor
