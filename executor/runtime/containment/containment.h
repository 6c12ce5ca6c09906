// Keeps each container in the cgroup, and under the limits, that its labels name. A runtime calls:
//
//   prepare()  before it starts one      makes its cgroup, unless the runtime does that
//   observe()  whenever it inspects one  running: moves it, and guards its memory
//                                        exited: records any OOM kill, and removes its cgroup
//   forget()   once one is removed       removes what is left
//
// Each may be repeated, or come with none of the others before it. So an executor finishes what
// the last one began merely by looking at every container.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "cgroups/memory_guard.h"
#include "cgroups/tree.h"
#include "common/base/log.h"
#include "common/contract/report.h"
#include "executor/instance/instance.h"
#include "executor/runtime/containment/cgroup_plan.h"
#include "executor/runtime/containment/notes.h"
#include "executor/runtime/storage.h"

namespace minion::executor {

// A container of ours, as it was when the runtime was last asked.
struct ContainerRecord {
  Container container;
  CgroupPlan cgroup_plan;  // The one that it was made under.
  pid_t pid = 0;
  bool shares_pid_namespace = false;
  std::string scope;  // The cgroup in which the runtime starts it, if it is to be moved.
  ContainerFiles files;
};

// An OOM kill may strike a child or a neighbour. The container then ends in another way.
bool ended_by_oom(const Container& container, bool saw_oom);

// The copy of the pause program that a container which is to be moved starts through. That program
// waits for the move, and then runs the container's command.
std::string gate_path(const Instance& instance);

class Containment {
 public:
  Containment(Loop& loop, Instance instance);

  // Fails on a host without cgroups, where only uncontained containers can run.
  const Result<cgroups::Tree>& tree() const { return tree_; }

  // Makes what new containers under this plan will need.
  Result<> establish(const CgroupPlan& plan);
  contract::CgroupReport report(const CgroupPlan& plan) const;

  Result<> prepare(const ContainerRecord& record);
  // Also adds to the record what the runtime does not know about the container's end.
  void observe(ContainerRecord& record);
  void forget(const ContainerRecord& record, bool was_last);

  Result<> set_limits(const ContainerRecord& record, const ContainerLimits& limits);
  std::optional<ResourceUsage> usage(const std::string& cgroup) const;
  std::optional<ResourceUsage> usage(const CgroupPlan& plan,
                                     const std::vector<Container>& containers) const;

  // Forgets the containers that were removed while no executor ran.
  void keep_only(const std::function<bool(const ContainerId&)>& exists);

  // Of a running container. Empty if it is not contained and its processes cannot be seen.
  std::string cgroup_of(const ContainerRecord& record) const;

  // Lowers the memory limit of a new container by the files in the sandbox's /dev/shm that none of
  // the pod's other containers is charged for.
  Result<> deduct_shared_memory(Bytes& limit, const CgroupPlan& plan, pid_t sandbox,
                                const std::vector<Container>& siblings) const;

  // Sends the SIGKILL that the runtime cannot. From version 1.2, runc kills a container that shares
  // a PID namespace by its cgroup, and a moved container has left that cgroup.
  void kill_if_out_of_reach(const ContainerRecord& record) const;

  // For the runtime's event about an OOM kill.
  void saw_oom_kill(const ContainerId& id);
  // How long the removal of a sandbox must wait for the kernel to let go of an OOM kill's victim.
  Duration time_until_oom_victims_go() const;

  // The runtime may start a command in the scope that a container was moved out of. The first
  // moves such processes for the next seconds, and the second moves those that are there now.
  void expect_exec();
  void move_exec_processes();

 private:
  Result<> hold(const ContainerRecord& record);
  Result<> move(const ContainerRecord& record);
  void kill_uncontained(const ContainerRecord& record, const Error& cause);
  void release(const ContainerRecord& record);
  void note_oom(const ContainerId& id);
  void kill_outgrown(const std::string& cgroup);
  void keep_moving_exec_processes(Duration delay);

  // A running container that has been moved and guarded as its plan says.
  struct Held {
    std::string scope;  // Empty unless it was moved.
    std::string cgroup;
  };

  Loop& loop_;
  Instance instance_;
  Result<cgroups::Tree> tree_;
  Notes notes_;
  std::map<ContainerId, Held> held_;
  std::optional<cgroups::MemoryGuard> guard_;
  TimePoint last_oom_kill_;
  log::ThrottledWarning moving_execs_{"moving the processes of commands in containers"};
  Timer next_exec_move_;
};

}  // namespace minion::executor
