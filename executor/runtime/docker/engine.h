// What the parts of the Docker runtime share: the client, and what is known about the containers.
#pragma once

#include "executor/runtime/docker/cache.h"
#include "executor/runtime/docker/logs/copier.h"
#include "executor/runtime/runtime.h"

namespace minion::executor::docker {

struct Engine {
  // `on_change` is called from inside the cache, when one of that pod's containers has changed.
  Engine(Loop& event_loop, std::string socket, Owner owner, int pod_max_pids,
         std::function<void(const kube::Uid&)> on_change);

  // Until Docker has been reached the cgroup plan is not known, and a container would be made
  // uncontained.
  Result<> check_ready() const;

  // These serve containers and sandboxes alike, since to Docker a sandbox is one more container.
  // Each has updated the cache when it ends.
  Task<Result<ContainerId>> create(ContainerIdentity identity, api::CreateRequest request);
  Task<Result<>> start(ContainerId id);
  Task<Result<>> stop(ContainerId id, std::chrono::seconds grace);
  Task<Result<>> remove(ContainerId id);
  Task<Result<>> set_limits(ContainerId id, ContainerLimits limits);

  void kill_if_out_of_reach(const ContainerId& id) const;
  bool holds(const ContainerId& id, pid_t pid) const;

  Loop& loop;
  HostSettings host;
  api::Client client;
  api::Info info;
  Containment containment;
  ContainerCache cache;
  Runtime::State state = Runtime::State::kStarting;
  log::ThrottledWarning warning{"running containers"};
  LogCopier logs{loop, cache, host, info};

 private:
  Task<Result<>> then_refresh(ContainerId id, Result<> outcome);
};

}  // namespace minion::executor::docker
