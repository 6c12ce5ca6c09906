// This host's cgroups, and the changes that Minion makes to them through libcgroup.
//
// On v1 a cgroup is made, and processes are moved, in the hierarchies in which Mesos holds a
// container: cpu, cpuacct, memory and freezer.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "cgroups/layout.h"
#include "cgroups/limits.h"

namespace minion::cgroups {

Result<Layout> read_layout();
Result<Membership> read_membership(pid_t pid);

// Whether it is there in each hierarchy that Mesos needs to hold a container.
bool exists_for_mesos(const Layout& layout, const std::string& cgroup);

class Tree {
 public:
  static Result<Tree> open();

  const Layout& layout() const { return layout_; }

  // Makes it, and any missing parents. It may exist already.
  Result<> create(const std::string& cgroup) const;
  Result<> set_limits(const std::string& cgroup, const Limits& limits) const;
  // On v1 the kernel refuses to set a parent's quota below a child's, for some tens of milliseconds
  // even after the child is removed. So call this before removing a cgroup.
  void lift_cpu_quota(const std::string& cgroup) const;

  // Moves every process, without giving it access to more devices. On v1 the memory hierarchy comes
  // last, so a process that has been moved there has been moved everywhere.
  Result<> move_all(const std::string& from, const std::string& to) const;

  // These concern only the processes that are directly in it.
  std::vector<pid_t> processes(const std::string& cgroup) const;
  bool has_processes(const std::string& cgroup) const;
  void kill_all(const std::string& cgroup) const;

  // Removes it from every hierarchy in which it has neither a process nor a child, and says
  // whether it is gone from all. The second form first does the same to all that is beneath it.
  bool remove(const std::string& cgroup) const;
  bool remove_recursively(const std::string& cgroup) const;

 private:
  explicit Tree(Layout layout) : layout_(std::move(layout)) {}

  std::vector<std::string> controllers() const;
  std::string directory(std::string_view controller, const std::string& cgroup) const;
  Result<> move_in(const std::string& controller, const std::string& from,
                   const std::string& to) const;

  Layout layout_;
};

}  // namespace minion::cgroups
