// This host's cgroups, and the changes that Minion makes to them through libcgroup.
#pragma once

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "cgroups/layout.h"
#include "cgroups/limits.h"

namespace minion::cgroups {

// On v1 a cgroup is made, and processes are moved, in these hierarchies: those in which Mesos holds
// a container, and pids.
constexpr std::array<std::string_view, 5> kV1Controllers{"pids", "freezer", "cpuacct", "cpu",
                                                         "memory"};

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
  Result<> set_pid_limit(const std::string& cgroup, std::optional<std::int64_t> limit) const;
  // On v2, gives a cgroup that only groups others the sum of their CPU weights, and first does the
  // same to its child of the same name. It need not exist.
  void sum_weights(const std::string& cgroup) const;
  // On v1 the kernel refuses to set a parent's quota below a child's, for some tens of milliseconds
  // even after the child is removed. So call this before removing a cgroup.
  void lift_cpu_quota(const std::string& cgroup) const;

  // Moves every process, without giving it access to more devices. On v1 the memory hierarchy comes
  // last, so a process that has been moved there has been moved everywhere.
  Result<> move_all(const std::string& from, const std::string& to) const;

  // Tells it from every other cgroup that has had its path. It is zero if there is none.
  std::int64_t id_of(const std::string& cgroup) const;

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
