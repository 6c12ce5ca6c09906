// Keeps each container in the cgroup, and under the limits, that its labels name.
//
//   prepare()  before Docker starts it     makes its cgroup, unless Docker does all that is needed
//   observe()  whenever it is inspected    running: moves it, and guards its memory
//                                          exited: records any OOM, and removes its cgroup
//   forget()   once it is removed          removes what is left
//
// Each may be repeated, or come with none of the others before it. So an executor finishes what
// the last one began merely by looking at every container.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "cgroups/memory_guard.h"
#include "cgroups/tree.h"
#include "common/base/log.h"
#include "executor/runtime/notes.h"
#include "executor/runtime/translate.h"

namespace minion::executor {

class Containment {
 public:
  Containment(Loop& loop, Instance instance);

  // Fails on a host without cgroups, where only uncontained containers can run.
  const Result<cgroups::Tree>& tree() const { return tree_; }

  // Makes what new containers with this placement will need.
  Result<> establish(const Placement& placement);

  Result<> prepare(const Record& record);
  // Adds to the record what Docker does not know about the container's end.
  void observe(Record& record);
  void forget(const Record& record);

  // Of a running container. Empty if it is not contained and its processes cannot be seen.
  std::string cgroup_of(const Record& record) const;

  // Sends the SIGKILL that Docker cannot. From version 1.2, runc kills a container that shares a
  // PID namespace by its cgroup, and a moved container has left that one.
  void kill_if_out_of_reach(const Record& record) const;

  void note_oom(const ContainerId& id);

  // `docker exec` may start a process in the scope that a container was moved out of.
  void expect_exec();
  void gather_strays();

  // Forgets the containers that were removed while no executor ran.
  void keep_only(const std::function<bool(const ContainerId&)>& exists);

 private:
  Result<> hold(const Record& record);
  Result<> move(const Record& record);
  void kill_uncontained(const Record& record, const Error& cause);
  void release(const Record& record);
  void kill_outgrown(const std::string& cgroup);
  void gather_again(Duration delay);

  Instance instance_;
  Result<cgroups::Tree> tree_;
  Notes notes_;
  std::map<ContainerId, Placement> held_;  // The running containers that we have dealt with.
  std::optional<cgroups::MemoryGuard> guard_;
  log::Trouble strays_{"moving the processes of `docker exec`"};
  Timer next_gather_;
};

}  // namespace minion::executor
