// The sandboxes that the host's CNI plugins have attached.
//
// A plugin may keep an address on disk until it is told that the sandbox has gone. So each sandbox
// has a record on disk from before its ADD until after its DEL, and whichever minion next runs on
// the host makes the DEL for one that died.
#pragma once

#include "executor/instance/instance.h"
#include "executor/network/options.h"
#include "executor/network/pod_network.h"
#include "network/cni/plugins.h"

namespace minion::executor {

class CniNetwork {
 public:
  // It reads the records in `directory`.
  CniNetwork(Loop& loop, std::string directory, const NetworkOptions& options, Instance instance);

  Task<SandboxResult> attach(PodNetwork::Attachment attachment,
                             std::vector<network::HostPort> ports);
  Task<Result<>> detach(ContainerId sandbox, std::string network_namespace);
  // Detaches the sandboxes that the runtime no longer has, and those of dead minions.
  void collect_garbage(const ContainerIndex& containers);

  std::optional<Ipv4> address_of(const ContainerId& sandbox) const;

 private:
  struct Record {
    network::cni::Attachment attachment;
    std::string owner;  // Its minion's Instance::memory_dir(), which goes when that has been swept.
  };

  std::string record_path(const ContainerId& sandbox) const;
  Result<> save(Record record);
  Task<Result<>> add(network::cni::Call call);
  Task<Result<>> detach_pod(PodNetwork::Attachment attachment);
  void announce_bridges(JsonView result) const;
  Task<> detach_all(std::vector<ContainerId> sandboxes);

  Loop& loop_;
  const std::string directory_;
  const NetworkOptions& options_;
  const Instance instance_;
  std::map<ContainerId, Record> records_;
  log::ThrottledWarning garbage_warning_{"releasing the addresses of sandboxes that have gone"};
  Job collector_;
};

}  // namespace minion::executor
