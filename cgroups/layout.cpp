#include "cgroups/layout.h"

#include <algorithm>
#include <optional>

#include "common/base/mountinfo.h"
#include "common/base/strings.h"

namespace minion::cgroups {
namespace {

// `path` up to and including the part that is `name`, or nothing.
std::string cut_after(const std::string& path, std::string_view name) {
  const std::size_t found = (path + "/").find(fmt::format("/{}/", name));
  return found == std::string::npos ? "" : path.substr(0, found + 1 + name.size());
}

}  // namespace

std::string_view to_string(Version version) {
  if (version == Version::kHybrid) return "hybrid";
  return version == Version::kV1 ? "v1" : "v2";
}

bool Hierarchy::has(std::string_view option) const {
  return std::find(options.begin(), options.end(), option) != options.end();
}

const Hierarchy* Layout::find(std::string_view controller) const {
  const auto found = std::find_if(hierarchies.begin(), hierarchies.end(), [&](const auto& each) {
    return v2() ? each.unified : each.has(controller);
  });
  return found == hierarchies.end() ? nullptr : &*found;
}

bool Layout::ooms_reach_parents() const {
  return v2() && !find("memory")->has("memory_localevents");
}

Result<Layout> parse_layout(std::string_view mountinfo) {
  Layout layout;
  for (const MountEntry& mount : parse_mountinfo(mountinfo)) {
    // A mount of some subtree does not show the paths that Docker and Mesos use.
    if ((mount.type != "cgroup" && mount.type != "cgroup2") || mount.root != "/") continue;
    layout.hierarchies.push_back({mount.mount_point, mount.type == "cgroup2", mount.options});
  }
  // Other programs mount a hierarchy again in places of their own.
  std::stable_partition(layout.hierarchies.begin(), layout.hierarchies.end(), [](const auto& each) {
    return each.mount_point.starts_with("/sys/fs/cgroup");
  });

  const bool unified = std::any_of(layout.hierarchies.begin(), layout.hierarchies.end(),
                                   [](const auto& each) { return each.unified; });
  const bool cpu = layout.find("cpu") != nullptr;
  const bool memory = layout.find("memory") != nullptr;
  if (cpu && memory) {
    layout.version = unified ? Version::kHybrid : Version::kV1;
  } else if (unified && !cpu && !memory) {
    layout.version = Version::kV2;
  } else {
    return fail(
        "the {} cgroup controller is not mounted; enable it in the kernel and mount it under "
        "/sys/fs/cgroup",
        memory ? "cpu" : "memory");
  }
  return layout;
}

Membership::Membership(std::string_view text) {
  // NUMBER:CONTROLLER,CONTROLLER:PATH, where the path may have colons of its own.
  for (const std::string& line : split(text, '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string path = line.substr(second + 1);
    if (second == first + 1) paths_[""] = path;
    for (const auto& name : split(line.substr(first + 1, second - first - 1), ',')) {
      paths_[name] = path;
    }
  }
}

std::string Membership::path(const Layout& layout, std::string_view controller) const {
  const auto found = paths_.find(layout.v2() ? "" : controller);
  return found == paths_.end() ? "" : found->second;
}

Result<std::string> find_mesos_cgroup(const Layout& layout, const Membership& own,
                                      std::string_view container_id) {
  // On v2 the processes are one level further down, in a leaf that can have no children.
  const std::string cgroup = cut_after(own.path(layout, "memory"), container_id);
  for (const std::string_view controller : kMesosControllers) {
    const std::string path = own.path(layout, controller);
    if (!cgroup.empty() && cut_after(path, container_id) == cgroup) continue;
    return fail(
        "the executor's {} cgroup is \"{}\", which is not that of its Mesos container {}; start "
        "the agent with --launcher=linux --isolation=cgroups/cpu,cgroups/mem",
        controller, path, container_id);
  }
  return cgroup;
}

Result<std::string> clean_path(std::string_view path) {
  std::string clean;
  for (const std::string& part : split(path, '/')) {
    if (part == "." || part == ".." || printable(part) != part) {
      return fail("\"{}\" is not the path of a cgroup, such as /minion", printable(path));
    }
    if (!part.empty()) clean += "/" + part;
  }
  if (clean.empty()) return fail("the root cgroup holds the whole host; name one such as /minion");
  return clean;
}

}  // namespace minion::cgroups
