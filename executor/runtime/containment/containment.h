// Keeps each container in the cgroups, and under the limits, that its labels name. A runtime calls:
//
//   arrange()  before it creates one     chooses its cgroups, and what it sees of them
//   prepare()  before it starts one      makes the cgroups that the runtime does not make
//   observe()  whenever it inspects one  running: moves it, and guards its memory
//                                        exited: records any OOM kill, and removes its cgroup
//   forget()   once one is removed       removes what is left, and with the last its pod's cgroup
//
// Each may be repeated, or come with none of the others before it. So an executor finishes what
// the last one began merely by looking at every container.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "cgroups/oom_listener.h"
#include "cgroups/tree.h"
#include "cgroups/usage.h"
#include "common/base/log.h"
#include "common/contract/report.h"
#include "executor/runtime/containers.h"
#include "executor/runtime/containment/limiter.h"
#include "executor/runtime/containment/oom_killer.h"

namespace minion::executor {

// What a runtime needs to know to create a container or a sandbox.
struct Arrangement {
  Placement placement;
  cgroups::Limits limits;
  std::optional<std::int64_t> pid_limit;  // Only where there is no pod's cgroup to have it.
  std::vector<Mount> cgroup_view;
};

// An OOM kill may strike a child or a neighbour. The container then ends in another way.
bool ended_by_oom(const Container& container, bool saw_oom);

// The copy of the pause program that a container which is to be moved starts through. That program
// waits for the move, and then runs the container's command.
std::string gate_path(const Instance& instance);

class Containment {
 public:
  Containment(Loop& loop, Instance instance, int pod_max_pids, RecordsOfPod records);

  // Fails on a host without cgroups, where only uncontained containers can run.
  const Result<cgroups::Tree>& tree() const { return tree_; }

  // Makes what new containers under this plan will need.
  Result<> establish(const CgroupPlan& plan);
  contract::CgroupReport report(const CgroupPlan& plan) const;

  Arrangement arrange(const CgroupPlan& plan, const SandboxConfig& config) const;
  Result<Arrangement> arrange(const CgroupPlan& plan, const ContainerConfig& config);
  Result<> prepare(const ContainerRecord& record);
  // Also adds to the record what the runtime does not know about the container's end.
  void observe(ContainerRecord& record);
  void forget(const ContainerRecord& record, bool was_last);

  // Resizes a container, or a sandbox's pod. A runtime calls the first, then itself changes the
  // limits of those that the second returns, which are not contained, and then calls the third.
  Result<> check_room(const ContainerRecord& record, const ContainerLimits& limits) const;
  std::map<ContainerId, cgroups::Limits> left_to_the_runtime(const ContainerRecord& record,
                                                             const ContainerLimits& limits) const;
  Result<> set_limits(const ContainerRecord& record, const ContainerLimits& limits);

  std::optional<ResourceUsage> usage(const std::string& cgroup) const;
  std::optional<ResourceUsage> usage(const kube::Uid& pod) const;

  // Forgets the containers that were removed while no executor ran.
  void keep_only(const std::function<bool(const ContainerId&)>& exists);

  // Of a running container. Empty if it is not contained and its processes cannot be seen.
  std::string cgroup_of(const ContainerRecord& record) const;

  // Sends the SIGKILL that the runtime cannot. From version 1.2, runc kills a container that shares
  // a PID namespace by its cgroup, and a moved container has left that cgroup.
  void kill_if_out_of_reach(const ContainerRecord& record) const;

  // For the runtime's event about an OOM kill.
  void saw_oom_kill(const ContainerId& id);
  // How long the removal of a sandbox must wait for the kernel to let go of an OOM kill's victim.
  Duration time_until_oom_victims_go(const CgroupPlan& plan) const;

  // The runtime may start a command in the scope that a container was moved out of. The first
  // moves such processes for the next seconds, and the second moves those that are there now.
  void expect_exec();
  void move_exec_processes();

 private:
  Result<> hold(const ContainerRecord& record);
  void kill_uncontained(const ContainerRecord& record, const Error& cause);
  void release(const ContainerRecord& record);
  void listen_for_oom(const ContainerRecord& record);
  void note_oom(const ContainerId& id);
  void note_cgroups(const ContainerRecord& record);
  void erase_note(const ContainerId& id);
  Result<> apply_limits(const ContainerRecord& record);
  void keep_moving_exec_processes(Duration delay);

  // A running container that has been moved and guarded as its plan says.
  struct Held {
    std::string scope;  // Empty unless it was moved.
    std::string cgroup;
    bool owns_scope = false;
  };
  Result<> empty_scope(const Held& held) const;

  Loop& loop_;
  Instance instance_;
  Result<cgroups::Tree> tree_;
  Notes notes_;
  RecordsOfPod records_;
  Limiter limiter_;
  std::map<ContainerId, Held> held_;
  std::optional<OomKiller> oom_killer_;
  std::map<ContainerId, cgroups::OomListener> oom_listeners_;
  TimePoint last_oom_kill_;
  // A report is made every second, and these figures would make each differ from the last.
  mutable struct {
    cgroups::Usage usage;
    TimePoint due;
  } reported_usage_;
  log::ThrottledWarning listening_{"listening for OOM kills"};
  log::ThrottledWarning moving_execs_{"moving the processes of commands in containers"};
  Timer next_exec_move_;
};

}  // namespace minion::executor
