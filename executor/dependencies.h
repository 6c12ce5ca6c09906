// How an executor reaches the world outside its process and its own directories. start() fills this
// with the real things, and tests and the simulation fill it with fakes.
#pragma once

#include "common/contract/handover.h"
#include "common/http/transport.h"
#include "executor/eviction/host_gauges.h"
#include "executor/instance/instance.h"
#include "executor/network/pod_network.h"
#include "executor/node/machine_info.h"
#include "executor/runtime/runtime.h"

namespace minion::executor {

struct Dependencies {
  Loop& loop;  // It is the clock too.
  Instance instance;
  MachineInfo machine;
  std::shared_ptr<eviction::HostGauges> gauges;
  std::function<Result<std::unique_ptr<Runtime>>(Runtime::Handlers)> open_runtime;
  std::function<Result<std::unique_ptr<PodNetwork>>()> open_network;
  http::MakeTransport make_transport;  // For the API server, the Mesos agent and HTTP probes.
  Fd instance_lock;                    // Held for as long as the executor lives.
  std::optional<contract::Handover> handover;  // From a supervisor that can be upgraded in place.
  std::string kubelet_dir = instance.root_dir + "/kubelet";  // The host's /var/lib/kubelet.
};

}  // namespace minion::executor
