// One host's Docker, as far as it holds the containers of the minion that runs now.
#pragma once

#include "cluster.h"
#include "executor/runtime/container.h"

namespace minion::simulation {

using executor::Container;
using executor::ContainerId;

class Docker {
 public:
  using Containers = std::map<ContainerId, Container>;

  Docker(Cluster& cluster, std::string host)
      : cluster_(cluster), world_(cluster.world), host_(std::move(host)), work_(world_) {}

  const Containers& containers() const { return containers_; }
  bool answers() const { return world_.now() >= silent_until_; }

  // Each is carried out even if its caller dies, and may be repeated.
  static ContainerId id_of(const executor::ContainerIdentity& identity);
  void create(const executor::ContainerIdentity& identity, Callback done);
  void start(const ContainerId& id, Callback done);
  void stop(const ContainerId& id, Duration grace, Callback done);
  void remove(const ContainerId& id, Callback done);

  void hang(Duration time);
  void restart(Duration time);  // Without live restore, so every container ends.
  void crash_a_container();
  void clear();  // The Mesos container has gone, with all that was in its cgroup.

  // For a change to that pod's containers, or with no pod to answers().
  std::function<void(const kube::Uid&)> on_change;

 private:
  void work(Duration time, Callback change, Callback done);
  void end(const ContainerId& id, int exit_code);
  void announce(const kube::Uid& pod);

  Cluster& cluster_;
  World& world_;
  std::string host_;
  Containers containers_;
  TimePoint silent_until_;
  Life work_;
};

}  // namespace minion::simulation
