#include "executor/node/machine_info.h"

#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include "common/base/files.h"
#include "common/base/strings.h"
#include "executor/instance/host_mounts.h"

namespace minion::executor {
namespace {

std::string first_line(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  return text.substr(0, text.find('\n'));
}

std::string os_pretty_name() {
  constexpr std::string_view kKey = "PRETTY_NAME=";
  for (std::string line : split(read_file("/etc/os-release").value_or(""), '\n')) {
    std::erase(line, '"');
    if (line.starts_with(kKey)) return line.substr(kKey.size());
  }
  return "Linux";
}

}  // namespace

MachineInfo read_machine_info(const std::string& root_dir) {
  struct statvfs disk {};
  statvfs(root_dir.c_str(), &disk);
  utsname names{};
  uname(&names);
  struct sysinfo memory {};
  sysinfo(&memory);
  struct statfs cgroups {};
  const bool is_v1 =
      statfs("/sys/fs/cgroup", &cgroups) == 0 && cgroups.f_type != CGROUP2_SUPER_MAGIC;
  const std::string hardware = names.machine;
  return {.capacity = {Millicpu(std::int64_t{get_nprocs()} * 1000),
                       Bytes(static_cast<std::int64_t>(memory.totalram * memory.mem_unit))},
          .disk = Bytes(static_cast<std::int64_t>(disk.f_blocks * disk.f_frsize)),
          .kernel_version = names.release,
          .os_image = os_pretty_name(),
          .architecture = hardware == "x86_64"    ? "amd64"
                          : hardware == "aarch64" ? "arm64"
                                                  : hardware,
          .machine_id = first_line("/etc/machine-id"),
          .boot_id = first_line("/proc/sys/kernel/random/boot_id"),
          .cgroup_version = is_v1 ? "v1" : "v2",
          .has_recursive_read_only = can_mount_recursively_read_only()};
}

}  // namespace minion::executor
