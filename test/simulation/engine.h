// One host's container engine, with its faults. It holds the containers of the minion that runs
// now.
#pragma once

#include "cluster.h"
#include "test/fakes/container_engine.h"

namespace minion::simulation {

using executor::Container;
using executor::ContainerId;

class Engine final : public fakes::ContainerEngine {
 public:
  Engine(Cluster& cluster, std::string host)
      : ContainerEngine(cluster.world),
        cluster_(cluster),
        world_(cluster.world),
        host_(std::move(host)) {}

  void restart(Duration time);  // Without live restore, so every container ends.
  void crash_a_container();

 private:
  Duration time_for(Operation operation) override;
  std::optional<Duration> time_to_obey() override;
  void on_event(const Container& container, Event event) override;
  void on_ending(const ContainerId& id) override;

  Cluster& cluster_;
  World& world_;
  std::string host_;
};

}  // namespace minion::simulation
