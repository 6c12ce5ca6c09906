// How a host's cgroups are mounted and where a process is in them, from the kernel's own texts.
//
// A cgroup is named by its path from the root, such as "/mesos/ID", which is the same in every
// hierarchy: Mesos and Docker both take only one.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json.h"

namespace minion::cgroups {

// A hybrid host has its controllers on v1, beside a v2 hierarchy that only tracks processes.
enum class Version { kV1, kHybrid, kV2 };

std::string_view to_string(Version version);

struct Hierarchy {
  std::string mount_point;
  bool unified = false;
  std::vector<std::string> options;  // On v1 its controllers are among these.

  bool has(std::string_view option) const;
};

struct Layout {
  Version version = Version::kV1;
  std::vector<Hierarchy> hierarchies;

  bool v2() const { return version == Version::kV2; }

  // Null if the controller is not mounted.
  const Hierarchy* find(std::string_view controller) const;

  // Whether a cgroup's memory.events counts the OOMs of the cgroups beneath it too.
  bool ooms_reach_parents() const;
};

// Takes /proc/PID/mountinfo. It fails unless the cpu and memory controllers can be there.
Result<Layout> parse_layout(std::string_view mountinfo);

// A process's cgroups.
class Membership {
 public:
  // Takes /proc/PID/cgroup.
  explicit Membership(std::string_view text);

  std::string path(const Layout& layout, std::string_view controller) const;

 private:
  StringMap paths_;  // By controller, and under "" for the v2 hierarchy.
};

// Mesos kills a container's processes through the freezer, which its Linux launcher sets up.
constexpr std::array<std::string_view, 3> kMesosControllers{"memory", "cpu", "freezer"};

// The cgroup that carries the limits of the Mesos container that this process is in. The error
// says how to start the agent so that there is one.
Result<std::string> find_mesos_cgroup(const Layout& layout, const Membership& own,
                                      std::string_view container_id);

// "a//b/" gives "/a/b". It refuses the root, and a path with "." or ".." in it.
Result<std::string> clean_path(std::string_view path);

}  // namespace minion::cgroups
