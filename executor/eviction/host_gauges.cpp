#include "executor/eviction/host_gauges.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "cgroups/tree.h"
#include "cgroups/usage.h"
#include "common/base/files.h"
#include "common/base/mountinfo.h"
#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion::executor::eviction {
namespace {

constexpr std::uint32_t kZfsMagic = 0x2fc12fc1;
constexpr std::uint32_t kBcachefsMagic = 0xca451a4e;
constexpr std::array<std::uint32_t, 9> kLocalFileSystems = {
    EXT4_SUPER_MAGIC,  XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
    MSDOS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, kZfsMagic,         kBcachefsMagic};

// The number that follows `label` in a text of the kernel's.
std::optional<std::int64_t> number_after(std::string_view text, std::string_view label) {
  const std::size_t found = text.find(label);
  if (found == std::string::npos) return std::nullopt;
  const std::string_view rest = trim(text.substr(found + label.size()));
  return parse_integer(rest.substr(0, rest.find_first_not_of("0123456789")));
}

std::optional<std::int64_t> number_in(const std::string& path, std::string_view label = "") {
  return number_after(read_file(path).value_or(""), label);
}

// A bind mount may show only one directory of a file system.
bool is_whole_file_system(const std::string& path) {
  const Result<std::string> real = real_path(path);
  if (!real) return false;
  bool whole = false;
  for (const MountEntry& mount : parse_mountinfo(read_file("/proc/self/mountinfo").value_or(""))) {
    if (mount.mount_point == *real) whole = mount.root == "/";
  }
  return whole;
}

class KernelGauges final : public HostGauges {
 public:
  std::optional<Supply> memory(const std::string& cgroup) const override {
    if (cgroup.empty()) {
      const std::string text = read_file("/proc/meminfo").value_or("");
      const auto total = number_after(text, "MemTotal:");
      const auto available = number_after(text, "MemAvailable:");
      if (!total || !available) return std::nullopt;
      return Supply{kibibytes(*total).count, kibibytes(*available).count};
    }
    if (!tree_) return std::nullopt;
    const auto limit =
        control("memory", cgroup, tree_->layout().v2() ? "memory.max" : "memory.limit_in_bytes");
    // v1 spells "no limit" as the largest multiple of a page.
    if (!limit || *limit >= INT64_MAX / 2) return std::nullopt;
    const auto used = resident_memory(cgroup);
    return used ? std::optional(Supply{*limit, *limit - used->count}) : std::nullopt;
  }

  std::optional<Supply> pids(const std::string& cgroup) const override {
    const auto limit = cgroup.empty() ? std::min(number_in("/proc/sys/kernel/pid_max"),
                                                 number_in("/proc/sys/kernel/threads-max"))
                                      : control("pids", cgroup, "pids.max");
    if (!limit) return std::nullopt;
    const auto used =
        cgroup.empty() ? number_in("/proc/loadavg", "/") : control("pids", cgroup, "pids.current");
    return used ? std::optional(Supply{*limit, *limit - *used}) : std::nullopt;
  }

  std::optional<Bytes> resident_memory(const std::string& cgroup) const override {
    if (!tree_ || cgroup.empty()) return std::nullopt;
    const auto use = cgroups::read_memory(tree_->layout(), cgroup);
    return use ? std::optional(use->resident) : std::nullopt;
  }

  std::optional<FileSystemIdentity> identify(const std::string& path) const override {
    return identify_file_system(path);
  }

  std::optional<FileSystemSupply> file_system(const std::string& path) const override {
    struct statvfs disk {};
    if (::statvfs(path.c_str(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
    const auto count = [](auto number) {
      return static_cast<std::int64_t>(std::min<std::uint64_t>(number, INT64_MAX / 2));
    };
    return FileSystemSupply{
        .bytes = {count(disk.f_blocks * disk.f_frsize), count(disk.f_bavail * disk.f_frsize)},
        .inodes = {count(disk.f_files), count(disk.f_ffree)},
        .used_bytes = count((disk.f_blocks - disk.f_bfree) * disk.f_frsize)};
  }

  Result<FileCreations> file_creations(const std::string& path, Duration longest) const override {
    if (!tree_) return fail(tree_.error());
    return sample_file_creations(path, longest, [this](pid_t process) {
      const auto membership = cgroups::read_membership(process);
      return membership ? membership->path(tree_->layout(), "memory") : "";
    });
  }

  // Under the disk/xfs isolator, statvfs on the sandbox itself would give the sandbox's quota.
  std::string agent_dir() const override {
    const std::string sandbox = environment_variable("MESOS_DIRECTORY");
    return sandbox.empty() ? "" : parent_path(sandbox);
  }

  std::vector<pid_t> processes(const std::string& cgroup) const override {
    return tree_ && !cgroup.empty() ? tree_->processes(cgroup) : std::vector<pid_t>();
  }

  void kill_all(const std::string& cgroup) override {
    if (tree_ && !cgroup.empty()) tree_->kill_all(cgroup);
  }

 private:
  // Gives nothing for "max".
  std::optional<std::int64_t> control(std::string_view controller, const std::string& cgroup,
                                      std::string_view file) const {
    const cgroups::Hierarchy* hierarchy = tree_ ? tree_->layout().find(controller) : nullptr;
    if (hierarchy == nullptr) return std::nullopt;
    return number_in(fmt::format("{}{}/{}", hierarchy->mount_point, cgroup, file));
  }

  Result<cgroups::Tree> tree_ = cgroups::Tree::open();
};

}  // namespace

std::optional<FileSystemIdentity> identify_file_system(const std::string& path) {
  FileSystemIdentity identity{.path = path};
  struct stat info {};
  while (::stat(identity.path.c_str(), &info) != 0) {
    const std::string parent = parent_path(identity.path);
    if (parent.empty() || parent == identity.path) return std::nullopt;
    identity.path = parent;
  }
  struct statfs kind {};
  if (::statfs(identity.path.c_str(), &kind) != 0) return std::nullopt;
  const auto type = static_cast<std::uint32_t>(kind.f_type);
  identity.device = info.st_dev;
  identity.is_whole = is_whole_file_system(identity.path);
  identity.is_local = std::ranges::count(kLocalFileSystems, type) > 0;
  identity.counts_writes = type != TMPFS_MAGIC && type != kZfsMagic;
  return identity;
}

std::shared_ptr<HostGauges> open_host_gauges() {
  return std::make_shared<KernelGauges>();
}

}  // namespace minion::executor::eviction
