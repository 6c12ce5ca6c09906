#include "cgroups/tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <libcgroup.h>

#include "cgroups/device_filter.h"
#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::cgroups {
namespace {

Result<> outcome_of(int code) {
  if (code == 0) return {};
  if (code != ECGOTHER) return fail("{}", cgroup_strerror(code));
  const int cause = cgroup_get_last_errno();
  return fail(Error{.message = std::strerror(cause), .code = errno_code(cause)});
}

// libcgroup's description of one cgroup under one controller.
class Description {
 public:
  Description(const std::string& path, const std::string& controller)
      : group_(cgroup_new_cgroup(path.c_str())) {
    invariant(group_ != nullptr, "there is memory to describe a cgroup");
    controller_ = cgroup_add_controller(group_, controller.c_str());
    invariant(controller_ != nullptr, "there is memory to describe a controller");
  }
  Description(const Description&) = delete;
  ~Description() { cgroup_free(&group_); }

  Result<> create() { return outcome_of(cgroup_create_cgroup(group_, /*ignore_ownership=*/1)); }
  Result<> attach(pid_t pid) { return outcome_of(cgroup_attach_task_pid(group_, pid)); }
  Result<> write(const std::string& file, const std::string& value) {
    const int code = cgroup_add_value_string(controller_, file.c_str(), value.c_str());
    return outcome_of(code != 0 ? code : cgroup_modify_cgroup(group_));
  }

 private:
  cgroup* group_;
  cgroup_controller* controller_;
};

// A process outside our PID namespace is listed as 0, which to the kernel would mean ourselves.
std::vector<pid_t> read_pids(const std::string& file) {
  std::vector<pid_t> pids;
  for (const std::string& line : split(read_file(file).value_or(""), '\n')) {
    const auto pid = static_cast<pid_t>(parse_integer(line).value_or(0));
    if (pid > 0) pids.push_back(pid);
  }
  return pids;
}

// libcgroup would empty a cgroup by moving its processes out, and knows nothing of the hierarchies
// without controllers, where Docker makes cgroups too.
bool remove_directory(const std::string& path) {
  return rmdir(path.c_str()) == 0 || errno == ENOENT;
}

bool remove_directories(const std::string& path) {
  if (remove_directory(path)) return true;
  if (errno != EBUSY) return false;
  for (const auto& name : list_directory(path).value_or(std::vector<std::string>())) {
    remove_directories(path + "/" + name);
  }
  return remove_directory(path);
}

}  // namespace

Result<Layout> read_layout() {
  return read_file("/proc/self/mountinfo").and_then(parse_layout);
}

Result<Membership> read_membership(pid_t pid) {
  const auto text = read_file(fmt::format("/proc/{}/cgroup", pid));
  if (!text) return fail(text.error());
  return Membership(*text);
}

bool exists_for_mesos(const Layout& layout, const std::string& cgroup) {
  return std::ranges::all_of(kMesosControllers, [&](std::string_view controller) {
    const Hierarchy* hierarchy = layout.find(controller);
    return hierarchy != nullptr && path_exists(hierarchy->mount_point + cgroup);
  });
}

Result<Tree> Tree::open() {
  auto layout = read_layout();
  if (!layout) return fail(layout.error());
  if (auto ready = outcome_of(cgroup_init()); !ready) return fail(ready.error(), "libcgroup");
  return Tree(std::move(*layout));
}

std::vector<std::string> Tree::controllers() const {
  if (layout_.v2()) {
    std::vector<std::string> wanted{"cpu", "memory", "pids"};
    // Minion sets nothing with io, but only a cgroup that has it counts its block I/O.
    const std::string offered = read_file(directory("io", "/cgroup.controllers")).value_or("");
    if (std::ranges::count(split(trim(offered), ' '), "io") > 0) wanted.emplace_back("io");
    return wanted;
  }
  std::vector<std::string> mounted;
  for (const std::string_view name : kV1Controllers) {
    if (layout_.find(name) != nullptr) mounted.emplace_back(name);
  }
  return mounted;
}

std::string Tree::directory(std::string_view controller, const std::string& cgroup) const {
  return layout_.find(controller)->mount_point + cgroup;
}

Result<> Tree::create(const std::string& cgroup) const {
  // On v2 libcgroup enables a controller in the root only when it makes a cgroup at the top.
  const std::string top = cgroup.substr(0, cgroup.find('/', 1));
  for (const std::string& controller : controllers()) {
    auto made = Description(cgroup, controller).create();
    if (!made && layout_.v2() && Description(top, controller).create()) {
      made = Description(cgroup, controller).create();
    }
    // Pods can do without a pid limit, and set_pid_limit() says if they must.
    if (made || controller == "pids" || controller == "io") continue;
    return fail(made.error(), "cannot make the {} cgroup {}", controller, cgroup);
  }
  return {};
}

Result<> Tree::set_limits(const std::string& cgroup, const Limits& limits) const {
  for (const auto& [file, value, optional] : settings_for(layout_.version, limits)) {
    const std::string controller = file.substr(0, file.find('.'));
    if (optional && !path_exists(directory(controller, cgroup) + "/" + file)) continue;
    if (auto written = Description(cgroup, controller).write(file, value); !written) {
      return fail(written.error(), "cannot set {} of the cgroup {} to {}", file, cgroup, value);
    }
  }
  return {};
}

Result<> Tree::set_pid_limit(const std::string& cgroup, std::optional<std::int64_t> limit) const {
  if (layout_.find("pids") == nullptr || !path_exists(directory("pids", cgroup) + "/pids.max")) {
    if (!limit) return {};
    return fail(
        "pods have no pid limit, since the pids cgroup controller is not available; enable it, or "
        "pass --pod-max-pids=-1");
  }
  auto written =
      Description(cgroup, "pids").write("pids.max", limit ? std::to_string(*limit) : "max");
  if (!written) return fail(written.error(), "cannot set pids.max of the cgroup {}", cgroup);
  return {};
}

void Tree::sum_weights(const std::string& cgroup) const {
  if (!layout_.v2()) return;
  const std::string path = directory("cpu", cgroup);
  if (!path_exists(path)) return;
  sum_weights(cgroup + "/" + base_name(cgroup));
  std::int64_t sum = 0;
  for (const auto& name : list_directory(path).value_or(std::vector<std::string>())) {
    const std::string weight = read_file(fmt::format("{}/{}/cpu.weight", path, name)).value_or("");
    sum += parse_integer(trim(weight)).value_or(0);
  }
  const std::int64_t weight = std::clamp<std::int64_t>(sum, 1, 10'000);
  std::ignore = Description(cgroup, "cpu").write("cpu.weight", std::to_string(weight));
}

std::int64_t Tree::id_of(const std::string& cgroup) const {
  struct stat status {};
  if (stat(directory("memory", cgroup).c_str(), &status) != 0) return 0;
  return static_cast<std::int64_t>(status.st_ino);
}

void Tree::lift_cpu_quota(const std::string& cgroup) const {
  if (layout_.v2() || layout_.find("cpu") == nullptr) return;
  const auto file = open_file(directory("cpu", cgroup) + "/cpu.cfs_quota_us", O_WRONLY);
  if (file) std::ignore = write_all(file->get(), "-1");
}

Result<> Tree::move_all(const std::string& from, const std::string& to) const {
  if (layout_.v2()) {
    if (!has_processes(from)) return {};
    auto copied = copy_device_filters(directory("memory", from), directory("memory", to));
    return copied ? move_in("memory", from, to) : copied;
  }
  // On v1 devices have a hierarchy of their own, where the processes stay as they are.
  for (const std::string& controller : controllers()) {
    if (auto moved = move_in(controller, from, to); !moved) return moved;
  }
  return {};
}

Result<> Tree::move_in(const std::string& controller, const std::string& from,
                       const std::string& to) const {
  // On v1 libcgroup moves one thread at a time. Those not yet moved may make more meanwhile.
  const std::string list =
      directory(controller, from) + (layout_.v2() ? "/cgroup.procs" : "/tasks");
  constexpr int kMostRounds = 16;
  Description target(to, controller);
  for (int round = 0; round < kMostRounds; ++round) {
    const std::vector<pid_t> pids = read_pids(list);
    if (pids.empty()) break;
    for (const pid_t pid : pids) {
      const auto moved = target.attach(pid);
      if (moved || moved.error().is_errno(ESRCH)) continue;
      return fail(moved.error(), "cannot move process {} to the {} cgroup {}", pid, controller, to);
    }
  }
  return {};
}

std::vector<pid_t> Tree::processes(const std::string& cgroup) const {
  return read_pids(directory("memory", cgroup) + "/cgroup.procs");
}

bool Tree::has_processes(const std::string& cgroup) const {
  return !read_file(directory("memory", cgroup) + "/cgroup.procs").value_or("").empty();
}

void Tree::kill_all(const std::string& cgroup) const {
  // This file, of v2 since Linux 5.14, also catches a process that is being forked.
  const auto file = open_file(directory("memory", cgroup) + "/cgroup.kill", O_WRONLY);
  if (file && write_all(file->get(), "1")) return;
  for (const pid_t pid : processes(cgroup)) kill(pid, SIGKILL);
}

bool Tree::remove(const std::string& cgroup) const {
  bool gone = true;
  for (const auto& each : layout_.hierarchies) gone &= remove_directory(each.mount_point + cgroup);
  return gone;
}

bool Tree::remove_recursively(const std::string& cgroup) const {
  bool gone = true;
  for (const auto& each : layout_.hierarchies) {
    gone &= remove_directories(each.mount_point + cgroup);
  }
  return gone;
}

}  // namespace minion::cgroups
