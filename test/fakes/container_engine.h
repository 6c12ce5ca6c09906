// The daemon behind the fake runtime. Its containers run no process, and outlive its clients.
#pragma once

#include <map>
#include <set>

#include "executor/runtime/runtime.h"
#include "test/fakes/timeline.h"

namespace minion::fakes {

using executor::Container;
using executor::ContainerId;

class ContainerEngine {
 public:
  using Containers = std::map<ContainerId, Container>;

  explicit ContainerEngine(Timeline& timeline) : timeline_(timeline) {}
  virtual ~ContainerEngine() = default;

  const Containers& containers() const { return containers_; }
  bool answers() const { return timeline_.now() >= silent_until_; }

  // The process of a running container ends by itself.
  void exit(const ContainerId& id, int exit_code);
  // The engine does not answer for that long, and calls wait for it.
  void hang(Duration time);
  // All containers vanish, as with the Mesos container that held them.
  void clear();

  // For the fake runtime. A call is carried out even if its caller dies, and may be repeated.
  Task<ContainerId> create(executor::ContainerIdentity identity,
                           executor::ContainerLimits limits = {});
  Task<Result<>> start(ContainerId id);
  Task<> stop(ContainerId id, Duration grace);
  Task<> remove(ContainerId id);
  Task<Result<>> set_limits(ContainerId id, executor::ContainerLimits limits);
  // The one client is told of each change to a pod's containers, and with no pod of a change to
  // answers().
  std::function<void(const kube::Uid&)> on_change;

  // How the engine behaves, for a test to set.
  std::set<std::string> images_not_in_registry;
  std::set<int> ports_in_use;
  std::map<std::string, int> exit_code_of_command;  // By its first word. Any other succeeds.
  bool containers_ignore_signals = false;
  Duration time_to_remove = 10ms;
  std::string log;  // Of every container.
  // No memory limit of the pod, or of one of its containers, can be lowered below its working set.
  std::map<kube::Uid, executor::ResourceUsage> usage;
  executor::ResourceUsage
      minion_usage;  // The total is this and that of the pods that have a container.

  // What the engine has been asked, for a test to check.
  std::vector<std::string> commands_run;                           // The first word of each.
  std::map<std::string, executor::ContainerConfig> latest_config;  // By container name.
  std::vector<std::string> resized;  // The name of each container or sandbox, in order.

 protected:
  enum class Operation { kCreate, kStart, kRemove };
  virtual Duration time_for(Operation operation) {
    return operation == Operation::kRemove ? time_to_remove : 10ms;
  }
  // How long a container takes to exit after its signal. Nothing if it has to be killed.
  virtual std::optional<Duration> time_to_obey();

  enum class Event { kStarted, kExited, kRemoved };
  virtual void on_event(const Container& /*container*/, Event /*event*/) {}
  // A client is about to end the container, if it still runs.
  virtual void on_ending(const ContainerId& /*id*/) {}

  // Makes the change after that time, or once the engine answers again, unless clear() comes first.
  void schedule(Duration time, Callback change);

 private:
  Task<> perform(Duration time, Callback change);
  void announce(const kube::Uid& pod);
  Result<> start_now(const ContainerId& id);
  Result<> set_limits_now(const ContainerId& id, const executor::ContainerLimits& limits);

  Timeline& timeline_;
  Containers containers_;
  TimePoint silent_until_;
  int generation_ = 0;  // Counts the calls of clear().
  int made_ = 0;
};

}  // namespace minion::fakes
