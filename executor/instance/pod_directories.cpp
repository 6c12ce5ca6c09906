#include "executor/instance/pod_directories.h"

#include <sys/stat.h>

#include <optional>

#include "common/base/encoding.h"
#include "common/base/files.h"

namespace minion::executor {
namespace {

struct SandboxPlace {
  std::string work_dir;
  std::string framework;
};

std::optional<SandboxPlace> parse_sandbox(std::string path) {
  SandboxPlace place;
  for (const std::string_view level : {"runs", "executors", "frameworks", "slaves"}) {
    if (level == "frameworks") place.framework = base_name(path);
    path = parent_path(path);
    if (base_name(path) != level) return std::nullopt;
    path = parent_path(path);
  }
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  place.work_dir = std::move(path);
  return place;
}

std::vector<std::string> paths_in(const std::string& directory) {
  std::vector<std::string> paths;
  for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
    // Mesos links this name to one of the others.
    if (name != "latest") paths.push_back(fmt::format("{}/{}", directory, name));
  }
  return paths;
}

// With --root-dir, all minions of an agent have had the same root directory.
std::vector<std::string> earlier_root_dirs(const std::string& root_dir) {
  const auto place = parse_sandbox(root_dir);
  if (!place) return {root_dir};
  std::vector<std::string> sandboxes;
  for (const std::string& agent : paths_in(place->work_dir + "/slaves")) {
    const std::string executors =
        fmt::format("{}/frameworks/{}/executors", agent, place->framework);
    for (const std::string& executor : paths_in(executors)) {
      for (std::string& run : paths_in(executor + "/runs")) sandboxes.push_back(std::move(run));
    }
  }
  return sandboxes;
}

// The lock is written once, when a minion starts.
std::pair<time_t, long> start_of(const Instance& instance) {
  struct stat lock {};
  stat((instance.root_dir + "/executor.lock").c_str(), &lock);
  return {lock.st_mtim.tv_sec, lock.st_mtim.tv_nsec};
}

}  // namespace

std::string inherited_dir_of(const std::string& host_dir, const std::string& sandbox) {
  const SandboxPlace place =
      parse_sandbox(sandbox).value_or(SandboxPlace{parent_path(sandbox), "unknown"});
  return fmt::format("{}/pods/{}.{}", host_dir, place.framework,
                     sha256_hex(place.work_dir).substr(0, 12));
}

std::vector<std::string> list_pod_directories(const std::string& directory) {
  auto names = list_directory(directory).value_or(std::vector<std::string>());
  std::erase_if(names, [](const std::string& name) {
    return name.size() < 32 || name.find_first_not_of("0123456789abcdef-") != std::string::npos;
  });
  return names;
}

std::map<std::string, Instance> find_pods_in_sandboxes(const Instance& self) {
  std::map<std::string, Instance> found;
  if (self.inherited_dir.empty()) return found;
  for (const std::string& root_dir : earlier_root_dirs(self.root_dir)) {
    const Instance earlier{.id = base_name(root_dir), .root_dir = root_dir};
    for (const std::string& pod : list_pod_directories(earlier.disk_dir())) {
      if (path_exists(fmt::format("{}/{}", self.disk_dir(), pod))) continue;
      const auto [entry, is_first] = found.emplace(pod, earlier);
      if (!is_first && start_of(entry->second) < start_of(earlier)) entry->second = earlier;
    }
  }
  return found;
}

}  // namespace minion::executor
