#include "executor/eviction/pressure.h"

#include <sys/statvfs.h>

#include "common/base/files.h"
#include "common/base/strings.h"

namespace minion::executor {
namespace {

// The number that follows `label` in a file of /proc.
std::optional<std::int64_t> number_after(const std::string& path, std::string_view label) {
  const std::string text = read_file(path).value_or("");
  const std::size_t found = text.find(label);
  if (found == std::string::npos) return std::nullopt;
  const std::string_view rest = trim(std::string_view(text).substr(found + label.size()));
  return parse_integer(rest.substr(0, rest.find_first_not_of("0123456789")));
}

}  // namespace

Pressure measure_pressure(const std::string& root_dir) {
  const auto free_memory = number_after("/proc/meminfo", "MemAvailable:");
  const auto threads = number_after("/proc/loadavg", "/");
  const auto most_threads = number_after("/proc/sys/kernel/pid_max", "");
  struct statvfs disk {};
  return {.memory = free_memory && kibibytes(*free_memory) < mebibytes(100),
          .disk = statvfs(root_dir.c_str(), &disk) == 0 && disk.f_bavail < disk.f_blocks / 10,
          .pids = threads && most_threads && *threads >= *most_threads};
}

}  // namespace minion::executor
